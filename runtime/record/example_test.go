package record_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/bubgen/bubgen/runtime/internal/recordfile"
	"github.com/bubgen/bubgen/runtime/record"
)

// When two replicas have read the same version, only the first write succeeds.
func ExampleChange() {
	ctx := context.Background()
	store, remove := newTemporaryStore()
	defer remove()

	job, err := store.Get(ctx, record.Key{Bucket: "reports", ID: "weekly"})
	if err != nil {
		log.Panic(err)
	}
	for _, replica := range []string{"a", "b"} {
		err := store.Write(ctx, record.Change{Key: job.Key, Value: []byte(replica), If: job.Version})
		fmt.Println(replica, "had a conflict:", errors.Is(err, record.ErrConflict))
	}
	// Output:
	// a had a conflict: false
	// b had a conflict: true
}

func ExampleLease() {
	ctx := context.Background()
	store, remove := newTemporaryStore()
	defer remove()

	lease, err := store.TryLease(ctx, "poller")
	if err != nil {
		log.Panic(err)
	}
	_, err = store.TryLease(ctx, "poller")
	fmt.Println(err)

	// A write under the lease's context is rejected if the lease is lost.
	cursor := record.Key{Bucket: "poller", ID: "cursor"}
	if err := store.Write(lease.Context(), record.Put(cursor, []byte("41"))); err != nil {
		log.Panic(err)
	}
	if err := lease.Release(ctx, record.Put(cursor, []byte("42"))); err != nil {
		log.Panic(err)
	}
	for r, err := range store.List(ctx, "poller") {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s = %s, version %d\n", r.Key.ID, r.Value, r.Version)
	}
	// Output:
	// cannot lock "poller": lease is already held
	// cursor = 42, version 2
}

// newTemporaryStore returns a store like the one that a plugin gets from Host.Records.
func newTemporaryStore() (store record.Store, remove func()) {
	dir, err := os.MkdirTemp("", "records")
	if err != nil {
		log.Panic(err)
	}
	return recordfile.New(dir), func() { _ = os.RemoveAll(dir) }
}
