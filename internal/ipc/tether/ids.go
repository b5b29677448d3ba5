package tether

// FirstLastingID is where a daemon's ids begin for a process that can outlive it. No client counts that
// far, so a shim that has lost its daemon can tell their late replies. It leaves room within 32 bits.
const FirstLastingID = 1 << 30

// IsLastingID reports whether an id is such a one.
func IsLastingID(id int64) bool { return id >= FirstLastingID && id < FirstLastingID+FirstLastingID/2 }
