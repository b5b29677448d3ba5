package backend

import (
	"context"
	"maps"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// idBlock is how many ids are reserved at a time.
const idBlock = 1 << 14

// Memo is what the next daemon must know to go on with a process that has had its handshake. Members are only ever added.
type Memo struct {
	Modern        bool   `json:"modern,omitzero"`
	Result        string `json:"result"`
	DiscoverError string `json:"discoverError,omitzero"`
	// IDLimit is above every id that has been used, so that no late reply is taken for a new request's.
	IDLimit int64 `json:"idLimit"`
	// Subscriptions has the id of each listen by its filter, or 0 by a legacy server's URI.
	Subscriptions map[string]int64 `json:"subscriptions,omitzero"`
	// Questions are the ids of those that the server waits for an answer to.
	Questions  []string `json:"questions,omitzero"`
	KnowsRoots bool     `json:"knowsRoots,omitzero"`
}

// remember follows on each change of the memo.
func (b *Backend) remember() {
	if !b.lasting || b.Handshake.Result == "" {
		return
	}
	memo := Memo{
		Modern: b.modern, Result: string(b.Handshake.Result), DiscoverError: string(b.Handshake.DiscoverError),
		IDLimit: b.idLimit, Subscriptions: maps.Clone(b.subscriptions), KnowsRoots: b.roots.fromClient,
	}
	for _, q := range b.questions {
		memo.Questions = append(memo.Questions, string(q.id))
	}
	b.config.Events.Remember(memo)
}

func (b *Backend) nextID() int64 {
	if b.lastID++; b.lastID >= b.idLimit {
		b.idLimit = b.lastID + idBlock
		b.remember()
	}
	return b.lastID
}

// takeOver stands in for the handshake.
func (b *Backend) takeOver(context.Context) error {
	memo := b.config.Memo
	b.config.Loop.Wait(func() {
		b.modern, b.roots.fromClient = memo.Modern, memo.KnowsRoots
		b.Handshake = handshakeOf(jsonrpc.Raw(memo.Result).Object(), memo.Modern, jsonrpc.Raw(memo.DiscoverError))
		// The server may refuse a line that was cut short, with an error that names no request.
		b.lastID, b.notifiedAt = memo.IDLimit, memo.IDLimit
		b.inherited = maps.Clone(memo.Subscriptions)
		maps.Copy(b.subscriptions, memo.Subscriptions)
		for _, id := range memo.Questions {
			b.respond(jsonrpc.Message{ID: jsonrpc.Raw(id)}, call.Unavailable("mcpmuxd ended before the client answered"))
		}
		if b.modern {
			b.listenForChanges()
		}
	})
	return nil
}

// inherit returns, once, what an earlier daemon has subscribed to under that key.
func (b *Backend) inherit(key string) (id int64, inherited bool) {
	id, inherited = b.inherited[key]
	delete(b.inherited, key)
	return id, inherited
}

func (b *Backend) noteSubscription(key string, id int64) {
	b.subscriptions[key] = id
	b.remember()
}

func (b *Backend) dropSubscription(key string) {
	delete(b.subscriptions, key)
	b.remember()
}
