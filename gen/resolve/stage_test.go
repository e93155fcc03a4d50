package resolve

import "testing"

func TestMergeSumsAddsNoDuplicateLine(t *testing.T) {
	for sums, expected := range map[string]string{"": "a\nb\n", "a\nb\n": "a\nb\n", "b\r\nc": "b\r\nc\na\n"} {
		if got := string(mergeSums([]byte(sums), []byte("a\nb\n"))); got != expected {
			t.Errorf("mergeSums(%q) = %q, expected %q", sums, got, expected)
		}
	}
}
