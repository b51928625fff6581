package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Borrow links those of the named entries that exist in the operator's directory into the private one.
func Borrow(operators, private string, names ...string) error {
	for _, name := range names {
		source, err := filepath.Abs(filepath.Join(operators, name))
		if err == nil {
			_, err = os.Stat(source)
		}
		if err == nil {
			err = os.Symlink(source, filepath.Join(private, name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
