package files

import (
	"io/fs"
	"os"
)

// copyOwner does nothing: on Windows a new file inherits the access rules of its directory.
func copyOwner(*os.File, fs.FileInfo) {}
