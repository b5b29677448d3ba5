package ipc

import (
	"encoding/binary"
	"io"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// messagesTag opens AttachResponse.messages on the wire.
const messagesTag = 1<<3 | byte(protowire.BytesType)

// Frame is an AttachResponse whose messages stay in the buffers that they came
// in. It is the same on the wire, and spares a large result three copies.
type Frame struct {
	// Messages must be freed by the receiver.
	Messages mem.BufferSlice
	// Rest holds the other fields.
	Rest pb.AttachResponse
}

// codec is gRPC's own for everything but a Frame.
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
	frame, ok := v.(*Frame)
	if !ok {
		return c.CodecV2.Unmarshal(wire, v)
	}
	var head [1 + binary.MaxVarintLen64]byte
	start, end := 0, 0
	if known := wire.CopyTo(head[:]); known > 0 && head[0] == messagesTag {
		size, width := protowire.ConsumeVarint(head[1:known])
		if width < 0 || size > uint64(wire.Len()-1-width) {
			return io.ErrUnexpectedEOF
		}
		start, end = 1+width, 1+width+int(size)
	}
	var rest []byte
	frame.Messages = frame.Messages[:0]
	for _, buffer := range wire {
		data := buffer.ReadOnlyData()
		from, to := min(max(start, 0), len(data)), min(max(end, 0), len(data))
		if from < to {
			frame.Messages = append(frame.Messages, buffer.Slice(from, to))
		}
		rest, start, end = append(rest, data[to:]...), start-len(data), end-len(data)
	}
	err := proto.Unmarshal(rest, &frame.Rest)
	// Protobuf does not promise that the first field comes first.
	if late := frame.Rest.GetMessages(); len(late) > 0 {
		frame.Messages = append(frame.Messages, mem.SliceBuffer(late))
	}
	return err
}
