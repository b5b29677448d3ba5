package ipc

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func chop(data []byte, size int) (parts mem.BufferSlice) {
	for part := range slices.Chunk(data, size) {
		parts = append(parts, mem.Copy(part, mem.DefaultBufferPool()))
	}
	return parts
}

func TestFrameIsAnAttachResponseOnTheWire(t *testing.T) {
	for _, size := range []int{0, 1, 127, 128, 40_000} {
		want := &pb.AttachResponse{Messages: bytes.Repeat([]byte("m"), size), SettledIds: [][]byte{[]byte("1")}, Farewell: pb.Farewell_FAREWELL_STOP}
		sent := &Frame{Messages: chop(want.GetMessages(), 100), Rest: pb.AttachResponse{SettledIds: want.GetSettledIds(), Farewell: want.GetFarewell()}}
		wire, err := newCodec().Marshal(sent)
		var got pb.AttachResponse
		if err != nil || proto.Unmarshal(wire.Materialize(), &got) != nil || !proto.Equal(&got, want) {
			t.Fatalf("%d bytes: sent as %.80v (%v)", size, &got, err)
		}

		plain, _ := proto.Marshal(want)
		head, _ := proto.Marshal(&sent.Rest)
		tail, _ := proto.Marshal(&pb.AttachResponse{Messages: want.GetMessages()})
		for _, encoded := range [][]byte{plain, append(head, tail...)} {
			for _, step := range []int{1, 3, 16384} {
				var frame Frame
				wire := chop(encoded, step)
				err := newCodec().Unmarshal(wire, &frame)
				wire.Free()
				if frame.Rest.Messages = frame.Messages.Materialize(); err != nil || !proto.Equal(&frame.Rest, want) {
					t.Fatalf("%d bytes in parts of %d: read as %.80v (%v)", size, step, &frame.Rest, err)
				}
			}
		}
	}
}

func TestFrameThatIsCutShortIsRefused(t *testing.T) {
	if err := newCodec().Unmarshal(chop([]byte{messagesTag, 5, 'a'}, 2), new(Frame)); err == nil {
		t.Error("no error")
	}
}
