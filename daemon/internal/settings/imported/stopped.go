package imported

import (
	"slices"

	"github.com/mcpmux/mcpmux/internal/inventory"
)

func (k *Keeper) stoppedKeys(name string) []string {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.stopped[name]
}

// HasStopped reports whether any server of that name is stopped apart from the others.
func (k *Keeper) HasStopped(name string) bool { return len(k.stoppedKeys(name)) > 0 }

// IsStopped reports whether that server is.
func (k *Keeper) IsStopped(s *inventory.Server) bool {
	return slices.ContainsFunc(k.stoppedKeys(s.Name), s.Answers)
}

// SetStopped changes that.
func (k *Keeper) SetStopped(s *inventory.Server, stopped bool) (changed bool) {
	if k == nil || k.IsStopped(s) == stopped {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stopped[s.Name] = slices.DeleteFunc(slices.Clone(k.stopped[s.Name]), s.Answers); stopped {
		k.stopped[s.Name] = append(k.stopped[s.Name], s.Key())
	}
	return true
}
