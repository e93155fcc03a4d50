package gateway

import (
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startStrictModel starts a fake provider, and fails the test if it rejects any request as invalid.
func startStrictModel(t *testing.T, replyFunc func(modeltest.Request) modeltest.Reply) *modeltest.Server {
	model := modeltest.Start(t)
	model.SetReplyFunc(replyFunc)
	t.Cleanup(func() {
		for _, r := range model.Requests() {
			if r.RejectionReason != "" {
				t.Errorf("the provider refused a request: %s", r.RejectionReason)
			}
		}
	})
	return model
}
