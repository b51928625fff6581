package agent

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// scratch is one attempt's private directory. It is locked while in use, which is how the workers
// of a machine tell it from one that a killed worker left behind, with a conversation in it.
type scratch struct {
	path string
	lock *os.File
}

// newScratch makes a scratch directory under dir, and removes the abandoned ones.
func newScratch(dir string) (*scratch, error) {
	parent := filepath.Join(dir, "attempts")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// Nobody may look for abandoned directories between the making of one and its locking.
	guard, err := lock(parent, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer unlock(guard)

	names, err := guard.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if abandoned, err := claim(filepath.Join(parent, name)); err == nil {
			_ = abandoned.remove() // the next attempt tries again
		}
	}
	path, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	return claim(path)
}

func claim(path string) (*scratch, error) {
	held, err := lock(path, syscall.LOCK_EX|syscall.LOCK_NB)
	return &scratch{path, held}, err
}

func (s *scratch) remove() error {
	defer unlock(s.lock)
	return os.RemoveAll(s.path)
}

func lock(path string, how int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// unlock does not leave it to Close, since a child that is being forked shares the descriptor.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}
