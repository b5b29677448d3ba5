package trust

import (
	"path/filepath"
	"testing"
)

func TestWhichEntriesCouldRunANestedRepositorysCode(t *testing.T) {
	nested := Nested{Dir: "/a", Root: "/a/clone", IsFile: func(path string) bool {
		return filepath.ToSlash(path) == "/a/clone/node_modules/planted/package.json" || filepath.ToSlash(path) == "/a/plugin.rb"
	}}
	type verdict struct{ supplies, names bool }
	for want, entries := range map[verdict][]string{
		{}: {
			`"server","args":["${workspaceFolder}"]`, `"node","args":["/opt/a.js","."]`, `"sh","args":["/opt/a.sh"]`, `"npx","args":["-y","other"]`,
			`"uvx","args":["mcp-server-git"]`, `"docker","args":["run","-v","${workspaceFolder}:/a","image"]`, `"server","cwd":"${workspaceFolder}"`,
		},
		{supplies: true}: {
			`"./server"`, `"node","args":["server"]`, `"node","args":["-e","require('x')"]`, `"node","args":["-r","x","/opt/a.js"]`,
			`"python3","args":["-m","tools","${workspaceFolder}"]`, `"env","args":["A=1","python","-m","tools"]`, `"uv","args":["run","x"]`,
			`"go","args":["run","."]`, `"npm","args":["start"]`, `"sh","args":["-c","a; b"]`, `"npx","args":["planted"]`, `"host","args":["plugin.rb"]`,
			`"server","env":{"PYTHONPATH":"."}`, `"server","env":{"PATH":"bin"}`,
		},
		{names: true}:                 {`"${workspaceFolder}/server"`, `"node","args":["${workspaceFolder}/server"]`, `"host","args":["${PWD}/a.js"]`},
		{supplies: true, names: true}: {`"python","args":["-m","tools"],"cwd":"${workspaceFolder}"`, `"uv","args":["--directory","${workspaceFolder}","run","x"]`},
	} {
		for _, text := range entries {
			entry := &fileIn("/a", `{"servers":{"a":{"command":`+text+`}}}`).Servers[0]
			if got := (verdict{nested.SuppliesCode(entry), nested.NamesCode(entry)}); got != want || entry.Fault != "" {
				t.Errorf("%s: %+v, want %+v %s", text, got, want, entry.Fault)
			}
		}
	}
}
