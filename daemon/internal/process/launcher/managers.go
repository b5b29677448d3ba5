package launcher

import (
	"context"
	"path/filepath"
	"slices"
)

// isShim reports that a program is a version manager's stand-in: Volta's, or one in the folder that asdf and mise keep for them.
func isShim(program string) bool {
	target := filepath.Base(realPath(program))
	return target == "volta-shim" || target == "mise" || filepath.Base(filepath.Dir(program)) == "shims"
}

// nodeReport is reportScript for Node, which unlike a shell passes on every variable.
const nodeReport = `const {MCPMUX_TOKEN: token, MCPMUX_TREE, ...env} = process.env
process.stdout.write([token, process.cwd(), ...Object.entries(env).map(pair => pair.join("=")), token].join("\0"))`

// passShim turns a shim of npx into the npx and the environment that its manager picks.
// The manager is asked at each start, so none of its config files is read here.
func (r *request) passShim(ctx context.Context) {
	node := *r
	node.Program = filepath.Join(filepath.Dir(r.Program), "node")
	p, ok := node.ask(ctx, []string{"--input-type=commonjs", "-e", nodeReport})
	if !ok {
		return
	}
	managed := r.Command
	managed.Program, managed.Env = filepath.Base(r.Program), slices.Clip(p.env)
	if program, err := managed.Locate(); err == nil {
		r.Program, r.Env = program, managed.Env
	}
}
