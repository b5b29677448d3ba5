package main

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func usualLists() map[string][]string {
	names := slices.Sorted(maps.Keys(tools))
	if *toolNames != "" {
		names = strings.Split(*toolNames, ",")
	}
	lists := map[string][]string{
		"prompts":           {definition("prompts", "greet")},
		"resources":         {definition("resources", "hello.txt")},
		"resourceTemplates": {`{"name":"files","uriTemplate":"file:///{name}"}`},
	}
	for _, tool := range names {
		lists["tools"] = append(lists["tools"], definition("tools", tool))
	}
	return lists
}

func definition(kind, name string) string {
	rest := map[string]string{
		"tools":     `"inputSchema":{"type":"object"}`,
		"prompts":   `"arguments":[{"name":"who"}]`,
		"resources": `"uri":` + quote("file:///"+name),
	}
	return object(`"name":`+quote(name), `"description":`+quote("The "+name), rest[kind])
}

// list runs under mu.
func (s *server) list(r request, kind string) {
	items := s.lists[kind]
	if *listsFile != "" {
		content, err := os.ReadFile(*listsFile)
		check(err)
		if given := gjson.GetBytes(content, kind); given.Exists() {
			items = nil
			for _, item := range given.Array() {
				items = append(items, strings.ReplaceAll(item.Raw, "\n", " "))
			}
		}
	}
	if *counting && kind == "tools" {
		s.listed++
		items = append(slices.Clip(items), `{"name":"counter","description":"`+strconv.Itoa(s.listed)+`","inputSchema":{"type":"object"}}`)
		defer s.announce("notifications/tools/list_changed", "", s.initialize != "", "toolsListChanged")
	}
	cursor := ""
	items = items[min(int(r.params.Get("cursor").Int()), len(items)):]
	switch {
	case *loop:
		cursor = `,"nextCursor":"again"`
	case *pageSize > 0 && len(items) > *pageSize:
		items = items[:*pageSize]
		cursor = `,"nextCursor":` + quote(strconv.Itoa(int(r.params.Get("cursor").Int())+*pageSize))
	}
	s.cacheableResult(r, quote(kind)+":["+strings.Join(items, ",")+"]"+cursor)
}

func (s *server) edit(kind, name string, keep, silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists[kind] = slices.DeleteFunc(s.lists[kind], func(item string) bool { return gjson.Get(item, "name").Str == name })
	if keep {
		s.lists[kind] = append(s.lists[kind], definition(kind, name))
	}
	if !silent {
		s.announce("notifications/"+kind+"/list_changed", "", s.initialize != "", kind+"ListChanged")
	}
}

func (s *server) update(uri string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.announce("notifications/resources/updated", `"uri":`+quote(uri), s.subscribed[uri], "resourceSubscriptions.#(=="+quote(uri)+")")
}

// announce tells a legacy client if it is to hear, and each listen whose filter
// has something at the path. It runs under mu, and returns how many it told.
func (s *server) announce(method, members string, legacy bool, filterPath string) int {
	told := 0
	if legacy {
		s.notify(method, object(members))
		told++
	}
	for id, filter := range s.listens {
		if asked := filter.Get(filterPath); asked.Exists() && asked.Type != gjson.False {
			s.notify(method, object(members, onListen(id)))
			told++
		}
	}
	return told
}

func onListen(id string) string { return `"_meta":{"` + metaPrefix + `subscriptionId":` + id + `}` }
