package container

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// line splits at bars if there are any, and otherwise at spaces.
func line(text string) *runLine {
	words := strings.Fields(text)
	if strings.Contains(text, "|") {
		words = strings.Split(text, "|")
	}
	return parse(command.Command{Program: words[0], Args: words[1:], Env: []string{"PATH=/bin", "API_TOKEN=secret", "DOCKER_PASSWORD=secret"}})
}

func TestWhereTheLabelGoesAndWhoRemovesIt(t *testing.T) {
	for _, c := range []struct{ line, labelled, engine string }{
		{"docker run -i image run", "run --label L -i image run", "PATH=/bin docker"},
		{"/opt/podman container run image", "container run --label L image", "PATH=/bin /opt/podman"},
		{"docker -D --context run -H=x run image", "-D --context run -H=x run --label L image", "PATH=/bin docker -D --context run -H=x"},
		{"env KEY=secret DOCKER_HOST=h docker run image", "KEY=secret DOCKER_HOST=h docker run --label L image", "PATH=/bin DOCKER_HOST=h docker"},
		{"cmd /c docker.exe run image", "/c docker.exe run --label L image", "PATH=/bin docker.exe"},
		{"sh|-c|exec podman --root /r run -e A=$B image", "-c exec podman --root /r run --label L -e A=$B image", "PATH=/bin podman --root /r"},
	} {
		l := line(c.line)
		if l == nil {
			t.Errorf("%s is not recognised", c.line)
			continue
		}
		labelled, engine := strings.Join(l.labelled("--label", "L").Args, " "), strings.Join(slices.Concat(l.engine.Env, []string{l.engine.Program}, l.engine.Args), " ")
		if labelled != c.labelled || engine != c.engine {
			t.Errorf("%s: %s; removed by %s", c.line, labelled, engine)
		}
	}
	for _, other := range []string{
		"docker", "docker --context", "docker exec -i box server", "docker compose run app", "docker -D compose run app", "docker mcp gateway run",
		"ssh host docker run image", "server docker run image", "env A=b npx docker run image", "sh|-c|cd a && docker run image",
	} {
		if line(other) != nil {
			t.Errorf("%s is taken for a container of ours", other)
		}
	}
}

func TestWhatOnlyOneContainerCanHave(t *testing.T) {
	got := line("docker run --name=a -p 80 -p 0:80 -p ::81 -p 127.0.0.1::82 -P -p8080:80/tcp --publish=127.0.0.1:53:53/udp image --name b -p 1:1").exclusives()
	if want := []string{"--name a", "--publish 127.0.0.1:53/udp", "--publish 8080"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
