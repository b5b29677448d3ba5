package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestAProgramWithoutTheStepConfinesNothing(t *testing.T) {
	if err := Available(); err == nil || !strings.Contains(err.Error(), "takes mcpmuxd") {
		t.Errorf("got %v", err)
	}
}

func TestPathsStayOutOfTheProfileForMacOS(t *testing.T) {
	const path = `/a")) (allow default) ;`
	options := seatbelt(Grants{Write: []string{path}})
	profile := options[slices.Index(options, "-p")+1]
	if strings.Contains(profile, "allow default") || strings.Contains(profile, "network") || !strings.Contains(profile, `(param "P0")`) || options[1] != "P0="+path {
		t.Errorf("got %q", options)
	}
}
