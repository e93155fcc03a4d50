package channel_test

import (
	"os"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

func TestCursorFormats(t *testing.T) {
	fixture, err := os.ReadFile("testdata/cursor-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	cursor := channel.Cursor[int]{Host: bubtest.NewHost(t), Key: record.Key{Bucket: "test", ID: "1"}}
	records, err := cursor.Host.Records(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	load := func(stored []byte) (int, error) {
		if err := records.Write(t.Context(), record.Put(cursor.Key, stored)); err != nil {
			t.Fatal(err)
		}
		return cursor.Load(t.Context())
	}
	if got, err := load(fixture); got != 501 || err != nil {
		t.Errorf("format 1: got %d, %v", got, err)
	}
	if got, err := load([]byte(`{"format":2,"value":"later"}`)); bub.KindOf(err) != bub.ErrorConfig {
		t.Errorf("newer format: got %d, %v", got, err)
	}
}
