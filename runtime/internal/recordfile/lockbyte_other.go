//go:build !linux

package recordfile

import "errors"

func tryLockByte(string, string) (unlock func() error, err error) { return nil, errors.ErrUnsupported }
