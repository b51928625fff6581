package child

import (
	"os"

	"golang.org/x/sys/unix"
)

func executable() (string, error) { return os.Executable() }

// adoptOrphans has no equivalent on macOS: a process that left both its parent and the command's group escapes.
func adoptOrphans() error { return nil }

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, process := range processes {
		parent := int(process.Eproc.Ppid)
		children[parent] = append(children[parent], int(process.Proc.P_pid))
	}
	return children
}
