package main

import "strings"

// extension answers the methods outside the core protocol. example/echo returns
// its params. Tasks keep no state: the raw tool creates one, tasks/list shows t1
// and t2, and any id is a finished task whose result links to file:///ID.
func (s *server) extension(r request) {
	id := r.params.Get("taskId").Str
	link := `"content":[{"type":"resource_link","name":"result","uri":` + quote("file:///"+id) + `}]`
	switch method := r.method; {
	case method == "example/echo":
		s.result(r, `"params":`+r.params.Raw)
	case !strings.Contains(*capabilities, `tasks"`):
		s.fail(r, -32601, "Method not found")
	case r.modern && method == "tasks/get":
		s.result(r, task(id, "ttlMs")+`,"result":`+object(link))
	case r.modern && (method == "tasks/update" || method == "tasks/cancel"):
		s.result(r, "")
	case !r.modern && (method == "tasks/get" || method == "tasks/cancel"):
		s.result(r, task(id, "ttl"))
	case !r.modern && method == "tasks/result":
		s.result(r, link+`,"_meta":{"`+metaPrefix+`related-task":{"taskId":`+quote(id)+`}}`)
	case !r.modern && method == "tasks/list":
		s.result(r, `"tasks":[`+object(task("t1", "ttl"))+`,`+object(task("t2", "ttl"))+`]`)
	default:
		s.fail(r, -32601, "Method not found")
	}
}

func task(id, lifetimeKey string) string {
	return `"taskId":` + quote(id) + `,"status":"completed","statusMessage":` + quote(*name+" "+id) +
		`,"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z",` + quote(lifetimeKey) + `:600000`
}
