package trust

import "path/filepath"

// InMainWorktree returns the path that the folder has in its repository's main
// worktree, and so the same path for all worktrees. It need not exist.
func (p Place) InMainWorktree() string {
	if p.Repository == "" {
		return p.Dir
	}
	top := p.Repository
	if filepath.Base(top) == ".git" {
		top = filepath.Dir(top)
	}
	return filepath.Join(top, p.Inside)
}
