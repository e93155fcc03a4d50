package tape_test

import (
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

func TestMemory(t *testing.T) {
	bubtest.TestStore(t, func(*testing.T) tape.Store { return new(tape.Memory) })
}
