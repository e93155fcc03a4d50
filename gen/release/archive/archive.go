// Package archive writes tar and zip files whose bytes depend only on their entries, and not on the clock, the
// user or the umask.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

// GetModTime returns the modification time of every entry. Zip cannot represent 1970.
func GetModTime() time.Time { return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC) }

// An Entry is a file or, if Name ends in a slash, a directory.
type Entry struct {
	Name string
	// Mode holds the Unix permission bits.
	Mode int64
	// Owner is both the UID and the GID. Zip ignores it.
	Owner int
	// The content is read from Path if that is set, and is otherwise Data.
	Path string
	Data []byte
}

// writeContent calls writeHeader with the content's size, and copies the content to the returned writer.
func (e Entry) writeContent(writeHeader func(size int64) (io.Writer, error)) error {
	content, size := io.Reader(bytes.NewReader(e.Data)), int64(len(e.Data))
	if e.Path != "" {
		f, err := os.Open(e.Path)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		content, size = f, info.Size()
	}
	w, err := writeHeader(size)
	if err == nil {
		_, err = io.Copy(w, content)
	}
	return err
}

// WriteTar writes the entries, in order, as a tar file.
func WriteTar(w io.Writer, entries ...Entry) error {
	tw := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.Name, Mode: e.Mode, Uid: e.Owner, Gid: e.Owner, ModTime: GetModTime()}
		if strings.HasSuffix(e.Name, "/") {
			header.Typeflag = tar.TypeDir
		}
		err := e.writeContent(func(size int64) (io.Writer, error) {
			header.Size = size
			return tw, tw.WriteHeader(header)
		})
		if err != nil {
			return err
		}
	}
	return tw.Close()
}

// WriteTarGz writes the entries, in order, as a gzip-compressed tar file.
func WriteTarGz(w io.Writer, entries ...Entry) error {
	zw := gzip.NewWriter(w)
	if err := WriteTar(zw, entries...); err != nil {
		return err
	}
	return zw.Close()
}

// WriteZip writes the entries, in order, as a zip file.
func WriteZip(w io.Writer, entries ...Entry) error {
	zw := zip.NewWriter(w)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.Name, Method: zip.Deflate, Modified: GetModTime()}
		header.SetMode(fs.FileMode(e.Mode))
		if err := e.writeContent(func(int64) (io.Writer, error) { return zw.CreateHeader(header) }); err != nil {
			return err
		}
	}
	return zw.Close()
}
