package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// The states of a server that mcpctl tells apart.
const (
	StateIdle       = "idle"
	StateAsleep     = "asleep"
	StateStarting   = "starting"
	StateReady      = "ready"
	StateRestarting = "restarting"
	StateStopped    = "stopped"
	StateFailed     = "failed"
	StateWithheld   = "withheld"
	StateDisabled   = "disabled"
)

// InConfig is false for a wrapped server, and for a name that a session asked for and no config file has.
func InConfig(s *pb.Server) bool { return !s.GetWrapped() && s.GetConfigFile() != "" }

// ID is the name to type for a server. An older daemon gives none.
func ID(s *pb.Server) string { return cmp.Or(s.GetId(), s.GetName()) }

// WithoutName drops the server's name from the front of a message that is printed under that name.
func WithoutName(server, message string) string { return strings.TrimPrefix(message, server+": ") }

// ConfigFault explains an empty list of servers by a config file that cannot be read, if there is one.
func ConfigFault(ctx context.Context, daemon *Client, caller *pb.Caller) error {
	current, err := daemon.Status(ctx, caller)
	if err == nil && len(current.Problems) > 0 {
		return errors.New(current.Problems[0])
	}
	return err
}

// VersionMismatch says what to do about a daemon of another version, if it is one.
func VersionMismatch(daemon string) string {
	if daemon == version.Version {
		return ""
	}
	canonical := func(v string) string { return "v" + strings.TrimPrefix(v, "v") }
	if semver.Compare(canonical(daemon), canonical(version.Version)) > 0 {
		return fmt.Sprintf("version %s is newer than this mcpctl (%s); use the mcpctl that came with it", daemon, version.Version)
	}
	return fmt.Sprintf("version %s is older than mcpctl (%s); run mcpctl restart, which keeps clients connected", daemon, version.Version)
}

// InScope adds --project to a verb that is to edit a server of a project's file.
func InScope(verb string, configFile string) string {
	if filepath.Base(configFile) == config.ProjectFileName {
		return verb + " --project"
	}
	return verb
}
