package instance

import (
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// subscriptions are the URIs whose updates one user wants. They outlive a process.
type subscriptions map[string]bool

// Attach adds a user.
func (i *Instance) Attach(user User) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.users[user] = nil
}

// Detach removes a user, with its subscriptions and tasks.
func (i *Instance) Detach(user User) {
	i.mu.Lock()
	uris := i.users[user]
	delete(i.users, user)
	i.mu.Unlock()
	for uri := range uris {
		i.Unwatch(user, uri)
	}
	if r := i.readyRun(); r != nil {
		r.backend.Forget(user)
	}
}

// Watch notes that a user wants a resource's updates. Asking the server is left to a call, or to Renew.
func (i *Instance) Watch(user User, uri string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	uris, attached := i.users[user]
	if !attached {
		return
	}
	if uris == nil {
		uris = subscriptions{}
		i.users[user] = uris
	}
	uris[uri] = true
}

// Renew sets up a subscription that a session made with an earlier instance or daemon.
func (i *Instance) Renew(user User, uri string) {
	i.Watch(user, uri)
	i.update(i.demand)
	if r := i.readyRun(); r != nil {
		r.backend.Subscribe(uri)
	}
}

// Unwatch ends a user's subscription, and the server's if it was the last.
func (i *Instance) Unwatch(user User, uri string) {
	i.mu.Lock()
	delete(i.users[user], uri)
	i.mu.Unlock()
	r := i.readyRun()
	if r == nil || i.isSubscribed(uri) {
		return
	}
	r.backend.Unsubscribe(uri)
	// Another session may have joined the subscription as it was ending.
	if i.isSubscribed(uri) {
		r.backend.Subscribe(uri)
	}
}

func (i *Instance) isSubscribed(uri string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, uris := range i.users {
		if uris[uri] {
			return true
		}
	}
	return false
}

// subscribed returns the URIs that any user wants. The lock is held.
func (i *Instance) subscribed() (all []string) {
	for _, uris := range i.users {
		for uri := range uris {
			all = append(all, uri)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// ResourceUpdated goes to those who subscribed to the resource, or to one that it is part of.
func (r *run) ResourceUpdated(params jsonrpc.Object) {
	i, updated := r.instance, params.Get("uri").Text()
	var subscribers []User
	i.mu.Lock()
	for user, uris := range i.users {
		for uri := range uris {
			if call.Covers(uri, updated) {
				subscribers = append(subscribers, user)
				break
			}
		}
	}
	i.mu.Unlock()
	for _, user := range subscribers {
		user.Notify(call.ResourceUpdated, params)
	}
}
