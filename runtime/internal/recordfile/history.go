package recordfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/record"
)

// A record's file is a sequence of frames, one per version; the last valid frame is the current version. Appending
// cannot corrupt earlier frames, so a write needs no rename and a read needs no lock. With big-endian integers, a
// frame is
//
//	"rec1" | version: 8 bytes | ID length: 8 | value length: 8 | ID | value | CRC-32 of the preceding bytes: 4
const (
	magic         = "rec"
	formatVersion = '1'
	headerSize    = 28

	// A file is compacted to its latest frame once it is larger than compactMinBytes, and than compactSizeRatio
	// times that frame.
	compactMinBytes  = 16 << 10
	compactSizeRatio = 4
)

// A history is the parsed content of a record's file.
type history struct {
	latest      record.Record // Key.Bucket is not set
	frames      []byte        // the valid frames
	hasTornTail bool          // whether invalid bytes follow them
}

func readHistory(f *os.File) (history, error) {
	var buf bytes.Buffer
	if _, err := buf.ReadFrom(f); err != nil {
		return history{}, err
	}
	var h history
	data := buf.Bytes()
	if len(data) > len(magic) && bytes.HasPrefix(data, []byte(magic)) && data[len(magic)] > formatVersion {
		return h, fmt.Errorf("%s has format %c, supported up to %c: a newer release wrote it; upgrade this program",
			f.Name(), data[len(magic)], formatVersion)
	}
	for {
		r, size := decodeFrame(data[len(h.frames):])
		if size == 0 {
			h.hasTornTail = len(h.frames) < len(data)
			return h, nil
		}
		h.latest, h.frames = r, data[:len(h.frames)+size]
	}
}

// decodeFrame decodes the frame at the start of data and returns its size, which is 0 if the frame is truncated or
// fails its checksum.
func decodeFrame(data []byte) (record.Record, int) {
	if len(data) < headerSize+crc32.Size {
		return record.Record{}, 0
	}
	idSize, valueSize := binary.BigEndian.Uint64(data[12:]), binary.BigEndian.Uint64(data[20:])
	if available := uint64(len(data) - headerSize - crc32.Size); idSize > available || valueSize > available-idSize {
		return record.Record{}, 0
	}
	valueOffset := headerSize + int(idSize)
	end := valueOffset + int(valueSize)
	if crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return record.Record{}, 0
	}
	return record.Record{
		Key:     record.Key{ID: string(data[headerSize:valueOffset])},
		Value:   data[valueOffset:end:end],
		Version: int64(binary.BigEndian.Uint64(data[4:])),
	}, end + crc32.Size
}

func encodeFrame(id string, value []byte, version int64) []byte {
	frame := make([]byte, 0, headerSize+len(id)+len(value)+crc32.Size)
	frame = append(append(frame, magic...), formatVersion)
	frame = binary.BigEndian.AppendUint64(frame, uint64(version))
	frame = binary.BigEndian.AppendUint64(frame, uint64(len(id)))
	frame = binary.BigEndian.AppendUint64(frame, uint64(len(value)))
	frame = append(append(frame, id...), value...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}

// applyChange applies c to the record file at path. The caller holds the write lock.
func applyChange(path string, c record.Change, synced *syncCache) (fileChange, error) {
	change := fileChange{path: path}
	if c.Value == nil && c.If == record.AnyVersion {
		return change, filesystem.IgnoreNotExist(os.Remove(path))
	}
	f, err := openForChange(path, c)
	if f == nil {
		change.isEntrySynced = true // c only checks that the record is missing.
		return change, err
	}
	h, err := readHistory(f)
	if err == nil && c.If != record.AnyVersion && c.If != h.latest.Version {
		err = record.ErrConflict
	}
	if err != nil {
		return change, errors.Join(err, f.Close())
	}
	if c.Value == nil {
		return change, errors.Join(f.Close(), os.Remove(path))
	}
	frame := encodeFrame(c.Key.ID, c.Value, h.latest.Version+1)
	change.state = getFileState(frame)
	isSynced := synced.takeState(path) == getFileState(h.frames) && len(h.frames) > 0
	if len(h.frames) > compactMinBytes && len(h.frames) > compactSizeRatio*len(frame) {
		return change, errors.Join(f.Close(), atomicwriter.WriteFile(path, frame, fileMode))
	}
	change.state.size, change.isEntrySynced = len(h.frames)+len(frame), isSynced
	return change, errors.Join(h.appendFrame(f, frame, isSynced), f.Close())
}

func getFileState(frames []byte) fileState {
	if len(frames) == 0 {
		return fileState{}
	}
	return fileState{len(frames), binary.BigEndian.Uint32(frames[len(frames)-crc32.Size:])}
}

// openForChange opens the record file at path, and creates it only if c creates the record. If there is no such
// file, it returns nil and the result of c.
func openForChange(path string, c record.Change) (f *os.File, err error) {
	if c.Value != nil && (c.If == 0 || c.If == record.AnyVersion) {
		err = disk.CreateWithParentDirs(path, dirMode, func() (err error) {
			f, err = openFile(path, os.O_RDWR|os.O_CREATE)
			return err
		})
		return f, err
	}
	f, err = openFile(path, os.O_RDWR)
	if errors.Is(err, os.ErrNotExist) && c.If != 0 {
		return nil, record.ErrConflict
	}
	return f, filesystem.IgnoreNotExist(err)
}

// appendFrame writes frame after h's frames. Unless isSynced is set, it writes those again: after a failed sync,
// Linux marks their pages as clean, so another sync would succeed without storing them.
func (h history) appendFrame(f *os.File, frame []byte, isSynced bool) error {
	offset := int64(len(h.frames))
	if h.hasTornTail {
		if err := f.Truncate(offset); err != nil {
			return err
		}
	}
	if !isSynced {
		frame, offset = slices.Concat(h.frames, frame), 0
	}
	_, err := f.WriteAt(frame, offset)
	return err
}
