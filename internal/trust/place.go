package trust

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

// Place identifies the folder of a project file.
type Place struct {
	// Dir has its links resolved.
	Dir string `json:"dir"`
	// Repository is the git folder that all worktrees of the checkout share, or "".
	Repository string `json:"repository,omitzero"`
	// Inside is Dir relative to the top of its checkout.
	Inside string `json:"inside,omitzero"`
}

func (p Place) covers(other Place) bool {
	return p.Dir == other.Dir || p.Repository != "" && p.Repository == other.Repository && p.Inside == other.Inside
}

// Locate returns the place of a folder.
func Locate(dir string) Place {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	place := Place{Dir: config.RealPath(dir)}
	top := config.FindProject(place.Dir).Checkout
	if place.Repository = repository(top); place.Repository != "" {
		place.Inside, _ = filepath.Rel(top, place.Dir)
	}
	return place
}

// SameRepository reports whether two folders are in worktrees of one repository.
func SameRepository(a, b string) bool {
	repository := Locate(a).Repository
	return repository != "" && repository == Locate(b).Repository
}

// repository returns the git folder that vouches for a checkout. Anyone can ship
// a .git that points at a trusted repository, so the repository must point back.
func repository(top string) string {
	dotGit := filepath.Join(top, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return dotGit
	case !info.Mode().IsRegular():
		return ""
	}
	// Git keeps each linked worktree's own files in REPOSITORY/worktrees/NAME.
	own := config.RealPath(pointer(dotGit, "gitdir:"))
	if !filepath.IsAbs(own) || filepath.Base(filepath.Dir(own)) != "worktrees" {
		return ""
	}
	back := pointer(filepath.Join(own, "gitdir"), "")
	if filepath.Base(back) != ".git" || config.RealPath(filepath.Dir(back)) != top {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// pointer returns the path that a file holds after a prefix, or "".
func pointer(file, prefix string) string {
	content, err := config.ReadFile(file)
	target, ok := strings.CutPrefix(string(content), prefix)
	if target = strings.TrimSpace(target); err != nil || !ok || target == "" {
		return ""
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(file), target)
}
