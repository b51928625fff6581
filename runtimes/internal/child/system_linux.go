package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// executable still works after a deployment has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes a descendant that loses its parent a child of this process, so that no daemon escapes.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		// "pid (name) state parent ...", where the name can hold anything. A process that has gone scans as nothing.
		stat, _ := os.ReadFile(path)
		var pid, parent int
		var state string
		_, pidErr := fmt.Sscan(string(stat), &pid)
		_, parentErr := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
		if pidErr == nil && parentErr == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
