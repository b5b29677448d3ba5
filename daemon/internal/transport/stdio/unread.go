package stdio

// Unread implements transport.Piped.
func (p *pipes) Unread() bool { return p.process.Unread() }
