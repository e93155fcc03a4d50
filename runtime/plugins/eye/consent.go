package eye

import (
	"os"
	"path/filepath"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// A consentFile is the path of a file that exists while the user consents to screen recording. Unlike a setting,
// it also affects an agent that is already running.
type consentFile string

func (c consentFile) isGranted() bool { return filesystem.Exists(string(c)) }

func (c consentFile) grantConsent() error {
	if err := os.MkdirAll(filepath.Dir(string(c)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(string(c), []byte("The screen is recorded while this file exists.\n"), 0o600)
}

func (c consentFile) revokeConsent() error { return filesystem.IgnoreNotExist(os.Remove(string(c))) }
