package record

import (
	"bytes"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// A line is fields with a tab after each, and then their checksum. Lines of another format are skipped.
const format = "1"

// The fields of a call. Those that a search for text looks at come last.
const (
	formatField = iota
	idField
	runField
	arrivedField
	queuedField
	runningField
	requestField
	responseField
	recordedField
	wrappedField
	outcomeField
	sessionField
	configField
	serverField
	methodField
	toolField
	clientField
	projectField
	errorField
	callFields
)

// The fields of a call's contents, after the three that they share with it.
const (
	maskedField = iota + runField + 1
	argumentsField
	resultField
	contentFields
)

// A client chooses some of the names, and their length.
const maxTextBytes = 4096

var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n")
)

func appendTexts(line []byte, texts ...string) []byte {
	for _, text := range texts {
		line = append(append(line, escaper.Replace(text)...), '\t')
	}
	return line
}

func appendNumbers(line []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		line = append(strconv.AppendInt(line, n, 10), '\t')
	}
	return line
}

func appendHead(line []byte, id int64, run string) []byte {
	return appendTexts(appendNumbers(appendTexts(line, format), id), run)
}

func appendChecksum(line, fields []byte) []byte {
	sum := crc32.ChecksumIEEE(fields)
	return hex.AppendEncode(line, []byte{byte(sum >> 24), byte(sum >> 16), byte(sum >> 8), byte(sum)})
}

// intact tells a whole line from one that a crash or a full disk has torn.
func intact(line []byte) bool {
	var sum [8]byte
	end := max(0, len(line)-len(sum))
	return bytes.Equal(line[end:], appendChecksum(sum[:0], line[:end]))
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func appendCall(lines []byte, run string, c *Call) []byte {
	start := len(lines)
	lines = appendNumbers(appendHead(lines, c.ID, run), c.Arrived.UnixMilli(), c.Queued.Microseconds(), c.Running.Microseconds(),
		int64(c.RequestBytes), int64(c.ResponseBytes), bit(c.Recorded), bit(c.Wrapped))
	for _, text := range [...]string{c.Outcome, c.Session, c.ConfigFile, c.Server, c.Method, c.Tool, c.Client, c.Project, c.Error} {
		lines = appendTexts(lines, cut(text, maxTextBytes))
	}
	return append(appendChecksum(lines, lines[start:]), '\n')
}

func appendContents(line []byte, run string, e *Ended) []byte {
	arguments, masked := maskJSON(e.Arguments, maxArgumentBytes, e.Secrets)
	result, _ := maskJSON(e.Reply, maxResultBytes, e.Secrets)
	line = appendTexts(appendNumbers(appendHead(line, e.ID, run), bit(masked)), arguments, result)
	return append(appendChecksum(line, line), '\n')
}

// maskJSON masks each string and number on its own, so that the result is JSON still. It is empty for a value over the limit.
func maskJSON(value jsonrpc.Raw, limit int, secrets *redact.Redactor) (text string, masked bool) {
	if len(value) > limit {
		return "", false
	}
	var out strings.Builder
	decoder := jsontext.NewDecoder(strings.NewReader(string(value)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	copied := 0
	for start := 0; ; start = int(decoder.InputOffset()) {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if kind := token.Kind(); kind != '"' && kind != '0' {
			continue
		}
		plain, end := token.String(), int(decoder.InputOffset())
		if hidden := secrets.String(plain); hidden != plain {
			start = end - len(strings.TrimLeft(string(value[start:end]), " \t\r\n,:"))
			out.WriteString(string(value[copied:start] + jsonrpc.String(hidden)))
			copied = end
		}
	}
	return out.String() + string(value[copied:]), copied > 0
}

// idOf reads no more of a line than its id, which is to be trusted only if the line is intact.
func idOf(line []byte) int64 {
	field, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(format+"\t")), []byte{'\t'})
	id, _ := strconv.ParseInt(string(field), 10, 64)
	return id
}

// A row is the fields of a line, still escaped. It is good until the next line is read.
type row [callFields][]byte

func (r *row) read(line []byte) bool { return r.split(line, callFields) }

func (r *row) split(line []byte, fields int) bool {
	for i := range fields {
		var found bool
		if r[i], line, found = bytes.Cut(line, []byte{'\t'}); !found {
			return false
		}
	}
	return string(r[formatField]) == format
}

func (r *row) number(field int) int64 {
	n, _ := strconv.ParseInt(string(r[field]), 10, 64)
	return n
}

func (r *row) duration(field int) time.Duration {
	return time.Duration(r.number(field)) * time.Microsecond
}

func (r *row) text(field int) string { return unescaper.Replace(string(r[field])) }

func (r *row) call() Call {
	return Call{
		ID: r.number(idField), Arrived: time.UnixMilli(r.number(arrivedField)),
		Session: r.text(sessionField), Client: r.text(clientField), Project: r.text(projectField), ConfigFile: r.text(configField),
		Server: r.text(serverField), Method: r.text(methodField), Tool: r.text(toolField),
		Queued: r.duration(queuedField), Running: r.duration(runningField),
		RequestBytes: int(r.number(requestField)), ResponseBytes: int(r.number(responseField)),
		Outcome: r.text(outcomeField), Error: r.text(errorField), Recorded: r.number(recordedField) == 1, Wrapped: r.number(wrappedField) == 1,
	}
}
