package plan

import "testing"

func TestTheRemedyForAQuestionNamesTheServerApart(t *testing.T) {
	s := Server{Name: "pg", Launch: &Launch{HowToUnshare: howToUnshare(Source{}, "pg")}}
	if s.TellApart("pg@codex"); s.Launch.HowToUnshare != "run mcpctl set pg@codex mode=per-session" {
		t.Errorf("got %q", s.Launch.HowToUnshare)
	}
}
