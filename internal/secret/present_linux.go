package secret

import (
	"slices"

	"github.com/godbus/dbus/v5"
)

// keyringPresent asks the session bus for a Secret Service. Where no bus runs,
// the keyring library would start one and leave it behind.
func keyringPresent() bool {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return false
	}
	defer func() { _ = bus.Close() }()
	if bus.Auth(nil) != nil || bus.Hello() != nil {
		return false
	}
	return slices.ContainsFunc([]string{"ListNames", "ListActivatableNames"}, func(method string) bool {
		var names []string
		err := bus.BusObject().Call("org.freedesktop.DBus."+method, 0).Store(&names)
		return err == nil && slices.Contains(names, "org.freedesktop.secrets")
	})
}
