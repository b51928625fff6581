package agent

import (
	"os"
	"testing"
)

func TestOnlyAbandonedScratchDirectoriesAreClearedAway(t *testing.T) {
	dir := t.TempDir()
	create := func() *scratch {
		s, err := newScratch(dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.remove() })
		return s
	}
	live, abandoned := create(), create()
	unlock(abandoned.lock) // as the kernel does when a worker dies
	create()
	if _, err := os.Stat(live.path); err != nil {
		t.Errorf("a directory in use: %v", err)
	}
	if _, err := os.Stat(abandoned.path); err == nil {
		t.Error("the abandoned directory is still there")
	}
}
