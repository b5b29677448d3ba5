package stdio

// Unread implements transport.Piped.
func (p *pipes) Unread() bool { return p.process.Unread() }

// Version implements transport.Packaged.
func (p *pipes) Version() string { return p.process.Version() }
