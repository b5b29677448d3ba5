package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	modernRevision = "2026-07-28"
	metaPrefix     = "io.modelcontextprotocol/"
	cacheable      = `"ttlMs":0,"cacheScope":"private"`
)

type server struct {
	writing sync.Mutex
	calls   sync.WaitGroup

	mu         sync.Mutex
	initialize string
	lists      map[string][]string      // definitions by kind
	running    map[string]chan struct{} // by id; closed on cancellation
	questions  map[string]chan string   // by id
	asked      int
	listed     int
	subscribed map[string]bool
	listens    map[string]gjson.Result // filters by id
}

func newServer() *server {
	return &server{
		lists: usualLists(), running: map[string]chan struct{}{}, questions: map[string]chan string{},
		subscribed: map[string]bool{}, listens: map[string]gjson.Result{},
	}
}

type request struct {
	id, method string
	params     gjson.Result
	modern     bool
}

func (r request) meta(key string) gjson.Result { return r.params.Get("_meta." + gjson.Escape(key)) }

func (s *server) receive(line string) {
	message := gjson.Parse(line)
	r := request{id: message.Get("id").Raw, method: message.Get("method").Str, params: message.Get("params")}
	r.modern = *era != "legacy" && r.meta(metaPrefix+"protocolVersion").Exists()
	s.mu.Lock()
	switch {
	case r.method == "":
		if answer, ok := s.questions[r.id]; ok {
			delete(s.questions, r.id)
			answer <- strings.TrimSpace(line)
		}
	case r.method == *ignore:
	case r.method == "notifications/cancelled":
		id := r.params.Get("requestId").Raw
		if cancelled, ok := s.running[id]; ok {
			close(cancelled)
		}
		delete(s.running, id)
		delete(s.listens, id)
	case r.id != "":
		s.serve(r)
	}
	s.mu.Unlock()
	if r.method != "" && r.method == *exitAfter {
		os.Exit(1)
	}
	if r.method == "tools/call" && r.params.Get("name").Str == "stop_reading" {
		pass(cmp.Or(r.params.Get("arguments.until").Str, "never"), nil)
	}
}

// serve runs under mu.
func (s *server) serve(r request) {
	family, _, _ := strings.Cut(r.method, "/")
	capability := map[string]string{"tools": "tools", "prompts": "prompts", "resources": "resources", "logging": "logging", "completion": "completions"}[family]
	switch {
	case r.method == *refuse && (*refuseFrom == "" || isOpen(*refuseFrom)):
		s.fail(r, -32603, "refused on request")
	case r.method == "server/discover" && *era == "legacy":
		s.refuseDiscovery(r)
	case r.modern && r.meta(metaPrefix+"protocolVersion").Str != modernRevision:
		s.respond(r, "error", fmt.Sprintf(`{"code":-32022,"message":"unsupported version","data":{"supported":[%q],"requested":%s}}`,
			modernRevision, r.meta(metaPrefix+"protocolVersion").Raw))
	case r.modern && !r.meta(metaPrefix+"clientCapabilities").Exists():
		s.fail(r, -32602, "_meta lacks the client's capabilities")
	case !r.modern && *era == "modern":
		s.fail(r, -32602, "_meta lacks the protocol version")
	case r.method == "initialize" && !r.modern:
		s.open(r)
	case !r.modern && s.initialize == "" && r.method != "ping":
		s.fail(r, -32600, "not initialized")
	case capability != "" && !gjson.Get(*capabilities, capability).Exists():
		s.fail(r, -32601, "Method not found")
	default:
		s.dispatch(r)
	}
}

func (s *server) refuseDiscovery(r request) {
	switch *onDiscover {
	case "exit":
		os.Exit(1)
	case "error":
		s.fail(r, -32601, "Method not found")
	}
}

func (s *server) open(r request) {
	if s.initialize != "" {
		s.fail(r, -32600, "already initialized")
		return
	}
	s.initialize = r.params.Raw
	s.result(r, `"protocolVersion":`+quote(cmp.Or(*revision, r.params.Get("protocolVersion").Str))+`,"serverInfo":`+info()+`,`+offer())
}

func info() string { return `{"name":` + quote(*name) + `,"version":"1.0"}` }

func offer() string {
	if *instructions == "" {
		return `"capabilities":` + *capabilities
	}
	return `"capabilities":` + *capabilities + `,"instructions":` + quote(*instructions)
}

func (s *server) dispatch(r request) {
	uri := r.params.Get("uri").Str
	switch method := r.method; {
	case method == "tools/call":
		cancelled := make(chan struct{})
		s.running[r.id] = cancelled
		s.calls.Go(func() { s.call(r, cancelled) })
	case method == "tools/list", method == "prompts/list", method == "resources/list":
		s.list(r, strings.TrimSuffix(method, "/list"))
	case method == "resources/templates/list":
		s.list(r, "resourceTemplates")
	case method == "resources/read":
		s.read(r, uri)
	case method == "prompts/get":
		text := fmt.Sprint(*name, " ", r.params.Get("name"), " ", r.params.Get("arguments.who"))
		s.result(r, `"messages":[{"role":"user","content":{"type":"text","text":`+quote(text)+`}}]`)
	case method == "completion/complete":
		ref := cmp.Or(r.params.Get("ref.name").Str, r.params.Get("ref.uri").Str)
		s.result(r, `"completion":{"values":[`+quote(*name)+`,`+quote(ref)+`]}`)
	case r.modern && method == "server/discover":
		s.result(r, `"supportedVersions":["`+modernRevision+`"],`+offer()+`,`+cacheable+`,"_meta":{"`+metaPrefix+`serverInfo":`+info()+`}`)
	case r.modern && method == "subscriptions/listen":
		filter := r.params.Get("notifications")
		s.listens[r.id] = filter
		s.notify("notifications/subscriptions/acknowledged", object(`"notifications":`+filter.Raw, onListen(r.id)))
	case !r.modern && (method == "ping" || method == "logging/setLevel"):
		s.result(r, "")
	case !r.modern && (method == "resources/subscribe" || method == "resources/unsubscribe"):
		s.subscribed[uri] = method == "resources/subscribe"
		s.result(r, "")
	default:
		s.extension(r)
	}
}

func (s *server) read(r request, uri string) {
	switch {
	case !strings.HasSuffix(uri, "missing"):
		s.cacheableResult(r, `"contents":[{"uri":`+quote(uri)+`,"text":`+quote(*name+" "+uri)+`}]`)
	case r.modern:
		s.fail(r, -32602, "Resource not found")
	default:
		s.fail(r, -32002, "Resource not found")
	}
}

func (s *server) cacheableResult(r request, members string) {
	if r.modern {
		members += "," + cacheable
	}
	s.result(r, members)
}

func (s *server) result(r request, members string) {
	if r.modern {
		s.respond(r, "result", object(`"resultType":"complete"`, members))
	} else {
		s.respond(r, "result", object(members))
	}
}

func (s *server) fail(r request, code int, message string) {
	s.respond(r, "error", fmt.Sprintf(`{"code":%d,"message":%s}`, code, quote(message)))
}

// respond puts the id last, as the TypeScript SDK does.
func (s *server) respond(r request, member, value string) {
	s.write(`{"` + member + `":` + value + `,"jsonrpc":"2.0","id":` + r.id + `}`)
}

func (s *server) notify(method, params string) {
	s.write(`{"jsonrpc":"2.0","method":` + quote(method) + `,"params":` + params + `}`)
}

func (s *server) write(line string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	line += "\n"
	step := len(line)
	if *dribble {
		step = 1
	}
	for ; line != ""; line = line[step:] {
		_, _ = os.Stdout.WriteString(line[:step]) // It may have closed stdout on request.
	}
}

func object(members ...string) string {
	return "{" + strings.Trim(strings.Join(members, ","), ",") + "}"
}

func quote(text string) string {
	quoted, err := json.Marshal(text)
	check(err)
	return string(quoted)
}
