package clients

import (
	"errors"
	"strings"
)

// readCodex reads the keys that only Codex has.
func (r *entryReader) readCodex() bool {
	spec := &r.entry.Spec
	variable := func(name, fallback string) string {
		r.used = append(r.used, name)
		return "${" + name + fallback + "}"
	}
	switch r.key {
	case "env_vars":
		spec.InheritEnv.Names = decode[[]string](r)
		r.used = append(r.used, spec.InheritEnv.Names...)
	case "bearer_token_env_var":
		if spec.Headers == nil {
			spec.Headers = map[string]string{}
		}
		spec.Headers["Authorization"] = "Bearer " + variable(decode[string](r), "")
	case "env_http_headers":
		spec.Headers = r.table(spec.Headers, func(name string) string { return variable(name, ":-") })
	case "scopes":
		spec.OAuth.Scopes = decode[[]string](r)
	case "startup_timeout_sec":
		r.entry.Needs.StartMs = r.duration(1000)
	case "startup_timeout_ms":
		r.entry.Needs.StartMs = r.duration(1)
	case "tool_timeout_sec":
		r.entry.Needs.CallMs = r.duration(1000)
	case "tools", "default_tools_approval_mode":
		if strings.Contains(strings.NewReplacer(`"approve"`, "", `"auto"`, "").Replace(":"+string(r.value)), `:"`) {
			r.entry.NameBound = "its settings for approving tools go by its name"
		}
	default:
		return false
	}
	return true
}

func checkCodexProject(e *Entry) error {
	if e.Project == "" {
		return nil
	}
	var projects map[string]struct {
		Level string `json:"trust_level"`
	}
	if err := e.user.Doc.Decode(&projects, "projects"); err != nil {
		return err
	}
	if project, _ := nearest(projects, e.Project); project.Level != "trusted" {
		return errors.New("you have not trusted this project in Codex")
	}
	if e.user.Doc.Get(e.user.At(e.Name)...) != nil {
		return errors.New("it is merged, key by key, with the user-level entry of that name")
	}
	return nil
}
