package shell

import (
	"strings"
	"testing"
)

func TestPagingNeverSplitsACharacter(t *testing.T) {
	text := strings.Repeat("a长🙂é", 20)
	for limit := range 9 {
		var o outputBuffer
		var got string
		offset := 0
		for i := 0; got != text; i++ {
			if i > 2*len(text) {
				t.Fatalf("with limit %d: %q", limit, got)
			}
			if i < len(text) {
				_, _ = o.Write([]byte{text[i]})
			}
			var page string
			page, offset = o.readRange(offset, limit)
			got += page
		}
	}
}

func TestOutputIsBoundedAndOffsetsStayValid(t *testing.T) {
	var o outputBuffer
	chunk := []byte(strings.Repeat("0123456789", 3000))
	for range 1000 {
		_, _ = o.Write(chunk)
	}
	if held := cap(o.head) + cap(o.tail); held > 3<<20 {
		t.Errorf("holds %d bytes", held)
	}
	if text, next := o.readRange(29_999_993, 5); text != "34567" || next != 29_999_998 {
		t.Errorf("read = %q, %d", text, next)
	}
	if text, next := o.readRange(1<<40, -1); text != "" || next != 30_000_000 {
		t.Errorf("past the end: %q, %d", text, next)
	}
}
