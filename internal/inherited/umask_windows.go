package inherited

// Umask is 0, since Windows has none.
func Umask() uint32 { return 0 }
