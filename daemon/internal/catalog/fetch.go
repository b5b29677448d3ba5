package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	maxPages     = 10_000
	maxListBytes = jsonrpc.MaxMessageBytes / 2
)

// Fetch asks a server for all pages of a list.
func Fetch(ctx context.Context, b *backend.Backend, kind Kind, verbatim bool) (List, error) {
	var definitions []jsonrpc.Raw
	var params jsonrpc.Object
	cursors, size := map[jsonrpc.Raw]bool{}, 0
	for {
		r, err := b.Request(ctx, kind.Terms().Method, params)
		switch {
		case err != nil:
			return List{}, err
		case r.Code() == jsonrpc.CodeMethodNotFound:
			return List{Refusal: r.Error}, nil
		case r.Error != "":
			return List{}, errors.New(r.Message())
		}
		definitions = append(definitions, r.Result.Get(kind.Terms().Member).Elements()...)
		size += r.Result.Size()

		cursor := r.Result.Get("nextCursor")
		// Only the modern revision says that an empty cursor is a cursor.
		if !cursor.IsString() || cursor == `""` && b.Handshake.Revision != call.ModernRevision {
			list := NewList(kind, definitions, nil, verbatim)
			if verbatim {
				list.Rest = r.Result.Without(kind.Terms().Member, "nextCursor", "resultType", "ttlMs", "cacheScope").Raw().Clone()
			}
			return list, nil
		}
		if cursors[cursor] || len(cursors) == maxPages || size > maxListBytes {
			fault := fmt.Sprintf("%s does not end; stopped after %d pages", kind.Terms().Method, len(cursors)+1)
			return NewList(kind, definitions, []string{fault}, verbatim), nil
		}
		cursors[cursor] = true
		params = params.With("cursor", cursor)
	}
}
