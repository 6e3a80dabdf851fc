package files

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// absent is the digest of a file that does not exist.
const absent = "absent"

// original is a file as it is before a change. Its methods take nil for a file that does not exist.
type original struct {
	content io.ReaderAt
	info    fs.FileInfo
	xattrs  map[string]string
}

// openOriginal opens the target. The caller closes the file once it has no more use for the content.
func (t target) openOriginal() (*original, *os.File, error) {
	file, info, err := t.open()
	if err != nil {
		return nil, nil, err
	}
	xattrs, err := readXattrs(file)
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return &original{content: file, info: info, xattrs: xattrs}, file, nil
}

func (o *original) reader() *io.SectionReader {
	if o == nil {
		return io.NewSectionReader(strings.NewReader(""), 0, 0)
	}
	return io.NewSectionReader(o.content, 0, o.info.Size())
}

func (o *original) digest() (string, error) {
	if o == nil {
		return absent, nil
	}
	hash := sha256.New()
	err := copyAll(hash, o.reader())
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), err
}

// is reports whether the result of a stat shows the original unchanged.
func (o *original) is(now fs.FileInfo, err error) bool {
	if o == nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return err == nil && os.SameFile(o.info, now) &&
		o.info.Size() == now.Size() && o.info.ModTime().Equal(now.ModTime())
}

// draftMode is the mode with which its replacement is created.
func (o *original) draftMode() fs.FileMode {
	if o == nil {
		return 0o666
	}
	return 0o600 // until copyAttributes
}

// copyAttributes gives file the original's owner, extended attributes and mode.
func (o *original) copyAttributes(file *os.File) error {
	if o == nil {
		return nil
	}
	inherited, err := readXattrs(file) // such as the folder's default ACL
	if err != nil {
		return err
	}
	for name := range inherited {
		if _, wanted := o.xattrs[name]; !wanted {
			err = errors.Join(err, unix.Fremovexattr(int(file.Fd()), name))
		}
	}
	for name, value := range o.xattrs {
		if has, ok := inherited[name]; !ok || has != value {
			err = errors.Join(err, unix.Fsetxattr(int(file.Fd()), name, []byte(value), 0))
		}
	}
	owner := o.info.Sys().(*syscall.Stat_t)
	return errors.Join(err, file.Chmod(o.info.Mode().Perm()), file.Chown(int(owner.Uid), int(owner.Gid)))
}

func readXattrs(file *os.File) (map[string]string, error) {
	fd := int(file.Fd())
	names, err := readSized(func(buf []byte) (int, error) { return unix.Flistxattr(fd, buf) })
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	xattrs := map[string]string{}
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		xattrs[name], err = readSized(func(buf []byte) (int, error) { return unix.Fgetxattr(fd, name, buf) })
		if err != nil {
			return nil, err
		}
	}
	return xattrs, nil
}

// readSized makes a system call twice: with no buffer to learn the size, and then for the bytes.
func readSized(call func(buf []byte) (int, error)) (string, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return "", err
	}
	buf := make([]byte, size)
	size, err = call(buf)
	if err != nil {
		return "", err
	}
	return string(buf[:size]), nil
}
