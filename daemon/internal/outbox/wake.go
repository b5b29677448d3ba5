package outbox

// Wake makes Next return, with an empty frame if no message waits.
func (o *Outbox) Wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.entries) == 0 {
		o.add(entry{})
	}
}
