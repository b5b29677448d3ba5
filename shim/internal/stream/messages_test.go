package stream

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// usesEveryField fails once session.proto has a field that the test, and so perhaps the shim, does not know.
func usesEveryField(t *testing.T, messages ...proto.Message) {
	t.Helper()
	for _, m := range messages {
		for all, n := m.ProtoReflect().Descriptor().Fields(), 0; n < all.Len(); n++ {
			if !m.ProtoReflect().Has(all.Get(n)) {
				t.Errorf("%s is not tried", all.Get(n).FullName())
			}
		}
	}
}

func TestHelloIsThatOfTheProtoFile(t *testing.T) {
	hello := Hello{
		Dir: "/d\xff", Env: []string{"A=1", "B="}, ConfigFile: "c", Umask: 0o27, PID: 300, Version: "v", Only: []string{"a", "b"}, Passthrough: "p",
		Search: true, ResumeState: []byte("r"), Wrapped: &Wrapped{Name: "n", Mode: "m", Command: "x", Args: []string{"", "y"}, Access: []string{"g"}},
		Parent: &Parent{Namespaces: []string{"net"}, Children: []Child{{Number: 2, Server: "s", Notes: "n"}}},
	}
	want := &pb.Hello{
		Caller: &pb.Caller{Dir: []byte("/d\xff"), Env: [][]byte{[]byte("A=1"), []byte("B=")}, ConfigFile: []byte("c"), Umask: new(uint32(0o27))},
		Pid:    300, Version: "v", Only: []string{"a", "b"}, Passthrough: "p", Search: true, ResumeState: []byte("r"), Confirms: true,
		Wrapped: &pb.Wrapped{Name: "n", Mode: "m", Command: []byte("x"), Args: [][]byte{{}, []byte("y")}, Access: []string{"g"}},
		Parent:  &pb.Parent{Namespaces: []string{"net"}, Children: []*pb.Child{{Number: 2, Server: "s", Notes: []byte("n")}}},
	}
	usesEveryField(t, want, want.GetCaller(), want.GetWrapped(), want.GetParent(), want.GetParent().GetChildren()[0])
	var got pb.Hello
	if err := proto.Unmarshal(hello.encode(), &got); err != nil || !proto.Equal(&got, want) {
		t.Errorf("got %v (%v)", &got, err)
	}
}

func TestResponseIsThatOfTheProtoFile(t *testing.T) {
	sent := &pb.AttachResponse{
		Messages: []byte("m"), SettledIds: [][]byte{[]byte("1"), []byte("2")}, ResumeState: []byte("r"), SessionId: "s",
		Farewell: pb.Farewell_FAREWELL_RESTART, Confirm: true, Stderr: []byte("e"), ExitStatus: new(int32(-1)), Wrapped: true,
		Summons: []*pb.Summons{{Token: "t", Child: 3}}, HasState: true,
	}
	usesEveryField(t, sent)
	wire, _ := proto.Marshal(sent)
	wire = protowire.AppendFixed32(protowire.AppendTag(wire, 99, protowire.Fixed32Type), 1) // from a later daemon
	want := Response{
		Messages: []byte("m"), SettledIDs: sent.GetSettledIds(), ResumeState: []byte("r"),
		Ending: Restart, Confirm: true, Stderr: []byte("e"), Exit: true, ExitStatus: -1,
		Summons: []Summons{{Token: "t", Child: 3}}, HasState: true,
	}
	var got Response
	if err := got.decode(wire); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)", got, err)
	}
	if got.decode(wire[:2]) == nil {
		t.Error("a response that is cut short was taken")
	}
}
