package rpc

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
	}
}

func TestARequestIsReadAsProtobufReadsIt(t *testing.T) {
	long := bytes.Repeat([]byte("m"), 40_000)
	for _, want := range []*pb.AttachRequest{{}, {Message: long}, {Message: long, Confirmed: true}, {Hello: &pb.Hello{Pid: 1}, Message: long}} {
		encoded, _ := proto.Marshal(want)
		got, wire := &pb.AttachRequest{InputEnded: true}, chop(encoded, 16384)
		err := newCodec().Unmarshal(wire, got)
		if wire.Free(); err != nil || !proto.Equal(got, want) {
			t.Errorf("%.80v was read as %.80v (%v)", want, got, err)
		}
	}
	if err := newCodec().Unmarshal(chop([]byte{messageTag, 5, 'a'}, 2), new(pb.AttachRequest)); err == nil {
		t.Error("a request that is cut short was taken")
	}
}
