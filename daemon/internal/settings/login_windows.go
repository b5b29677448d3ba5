package settings

import "context"

// askLoginShell has nothing to add on Windows, where every process of a user starts with that user's PATH.
func askLoginShell(context.Context, map[string]string) (string, error) { return "", nil }

// systemPath is empty, since every session on Windows has the system's folders in its own PATH.
const systemPath = ""
