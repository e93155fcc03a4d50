package recordfile

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/record"
)

// pageSize is the number of file names that Scan reads at a time.
const pageSize = 512

// List implements [record.Store]. It holds the bucket's IDs in memory to sort them, and one value at a time.
func (s *Store) List(ctx context.Context, bucket string) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		var ids []string
		for r, err := range s.Scan(ctx, bucket) {
			if err != nil {
				yield(r, err)
				return
			}
			ids = append(ids, r.Key.ID)
		}
		slices.Sort(ids)
		for _, id := range slices.Compact(ids) {
			r, err := s.Get(ctx, record.Key{Bucket: bucket, ID: id})
			if (err != nil || r.Version > 0) && (!yield(r, err) || err != nil) {
				return
			}
		}
	}
}

// Scan implements [record.Scanner].
func (s *Store) Scan(ctx context.Context, bucket string) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		if err := s.scanBucket(ctx, bucket, func(r record.Record) bool { return yield(r, nil) }); err != nil {
			yield(record.Record{}, err)
		}
	}
}

func (s *Store) scanBucket(ctx context.Context, bucket string, yield func(record.Record) bool) error {
	dir, err := os.Open(filepath.Join(s.dir, hashFileName(bucket)))
	if err != nil {
		return filesystem.IgnoreNotExist(err)
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(pageSize)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			r, err := s.loadRecord(filepath.Join(dir.Name(), name))
			if err != nil {
				return err
			}
			// A file whose name is not the hash of its ID is a copy, or the temporary file of an interrupted
			// compaction.
			if r.Key.Bucket = bucket; r.Version > 0 && name == hashFileName(r.Key.ID) && !yield(r) {
				return nil
			}
		}
		if len(names) == pageSize && ctx.Err() != nil { // A short read is not cancelled.
			return context.Cause(ctx)
		}
	}
}
