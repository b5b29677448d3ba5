package rpc

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// These open AttachResponse.messages and AttachRequest.message on the wire.
const (
	messagesTag = 1<<3 | byte(protowire.BytesType)
	messageTag  = 2<<3 | byte(protowire.BytesType)
)

// Frame is an AttachResponse to be sent, whose messages stay in the buffers that
// they came in. It is the same on the wire, and spares a large result two copies.
type Frame struct {
	Messages mem.BufferSlice
	// Rest holds the other fields.
	Rest pb.AttachResponse
}

// codec is gRPC's own, but copies less of what a session carries.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	frame, ok := v.(*Frame)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	head := protowire.AppendVarint(append(make([]byte, 0, 64), messagesTag), uint64(frame.Messages.Len()))
	rest, err := proto.MarshalOptions{}.MarshalAppend(head[len(head):], &frame.Rest)
	wire := append(make(mem.BufferSlice, 0, len(frame.Messages)+2), mem.SliceBuffer(head))
	return append(append(wire, frame.Messages...), mem.SliceBuffer(rest)), err
}

func (c codec) Unmarshal(wire mem.BufferSlice, v any) error {
	request, ok := v.(*pb.AttachRequest)
	if !ok {
		return c.CodecV2.Unmarshal(wire, v)
	}
	whole := wire.Materialize()
	if len(whole) > 0 && whole[0] == messageTag {
		if message, size := protowire.ConsumeBytes(whole[1:]); size == len(whole)-1 {
			request.Reset()
			request.Message = message
			return nil
		}
	}
	return proto.Unmarshal(whole, request)
}
