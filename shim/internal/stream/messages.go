package stream

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// These are the messages of session.proto. The generated ones would bring in
// gRPC and protobuf's reflection, so a test holds the two against each other.

// Hello describes the session to open.
type Hello struct {
	Dir        string
	Env        []string
	ConfigFile string
	Umask      uint32

	PID         int
	Version     string
	Only        []string
	Passthrough string
	Search      bool
	ResumeState []byte
	// Wrapped is nil unless the session is for one command.
	Wrapped *Wrapped
	// Parent is nil unless the shim can start the session's own servers.
	Parent *Parent
}

// Parent is the shim as one that starts servers.
type Parent struct {
	Namespaces []string
	Children   []Child
}

// Child is a server that an earlier daemon has left with the shim.
type Child struct {
	Number        uint64
	Server, Notes string
}

// Summons asks for a tether.
type Summons struct {
	Token string
	Child uint64
}

// Wrapped is the server of mcpmux -- COMMAND.
type Wrapped struct {
	Name, Mode, Command string
	Args, Access        []string
	Sandbox             bool
}

// Ending says why a daemon has ended a session in good order.
type Ending uint64

// The values of the enum Farewell, whose zero means that the session goes on.
const (
	Stop    Ending = 1
	Restart Ending = 2
)

// Response is an AttachResponse. Its slices are good until the next Receive.
type Response struct {
	Messages    []byte
	SettledIDs  [][]byte
	ResumeState []byte
	Ending      Ending
	Confirm     bool
	Stderr      []byte
	// Exit is set if ExitStatus is.
	Exit       bool
	ExitStatus int
	Summons    []Summons
	HasState   bool
}

// The fields of an AttachRequest.
const (
	helloField      = 1
	messageField    = 2
	inputEndedField = 3
	confirmedField  = 4
)

// fields is an encoded message.
type fields []byte

func (f fields) text(number protowire.Number, values ...string) fields {
	for _, value := range values {
		f = protowire.AppendString(protowire.AppendTag(f, number, protowire.BytesType), value)
	}
	return f
}

func (f fields) message(number protowire.Number, value []byte) fields {
	return protowire.AppendBytes(protowire.AppendTag(f, number, protowire.BytesType), value)
}

func (f fields) integer(number protowire.Number, value uint64) fields {
	return protowire.AppendVarint(protowire.AppendTag(f, number, protowire.VarintType), value)
}

func (h *Hello) encode() fields {
	caller := fields{}.text(1, h.Dir).text(2, h.Env...).text(3, h.ConfigFile).integer(4, uint64(h.Umask))
	hello := fields{}.message(1, caller).integer(2, uint64(h.PID)).text(3, h.Version).text(4, h.Only...).text(5, h.Passthrough).
		integer(6, protowire.EncodeBool(h.Search)).message(7, h.ResumeState).integer(9, protowire.EncodeBool(true))
	if w := h.Wrapped; w != nil {
		mode := w.Mode
		if w.Sandbox {
			mode += "+sandbox"
		}
		hello = hello.message(8, fields{}.text(1, w.Name).text(2, mode).text(3, w.Command).text(4, w.Args...).text(5, w.Access...))
	}
	if p := h.Parent; p != nil {
		parent := fields{}.text(1, p.Namespaces...)
		for _, child := range p.Children {
			parent = parent.message(2, fields{}.integer(1, child.Number).text(2, child.Server).text(3, child.Notes))
		}
		hello = hello.message(10, parent)
	}
	return hello
}

// eachField gives take the data of each field that has a length, and else its value.
func eachField(wire []byte, take func(number protowire.Number, data []byte, value uint64)) error {
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(wire)
		var data []byte
		var value uint64
		if kind == protowire.BytesType {
			data, _ = protowire.ConsumeBytes(wire[tagSize:])
		} else {
			value, _ = protowire.ConsumeVarint(wire[tagSize:])
		}
		take(number, data, value)
		wire = wire[size:]
	}
	return nil
}

func (r *Response) decode(wire []byte) error {
	return eachField(wire, func(number protowire.Number, data []byte, value uint64) {
		switch number {
		case 1:
			r.Messages = data
		case 2:
			r.SettledIDs = append(r.SettledIDs, data)
		case 3:
			r.ResumeState = data
		case 5:
			r.Ending = Ending(value)
		case 6:
			r.Confirm = value != 0
		case 7:
			r.Stderr = data
		case 8:
			r.Exit, r.ExitStatus = true, int(int32(value))
		case 10:
			r.Summons = append(r.Summons, decodeSummons(data))
		case 11:
			r.HasState = value != 0
		}
	})
}

func decodeSummons(wire []byte) (s Summons) {
	_ = eachField(wire, func(number protowire.Number, data []byte, value uint64) {
		switch number {
		case 1:
			s.Token = string(data)
		case 2:
			s.Child = value
		}
	})
	return s
}
