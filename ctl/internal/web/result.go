package web

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	mostShownBytes, mostShownBlocks = 50_000, 20
	// Indentation grows with the square of the depth.
	deepestIndent = 32
)

// shownImages cannot hold a script or a link, as SVG can.
var shownImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func shorten(s string, bytes int) string {
	if len(s) <= bytes {
		return s
	}
	return strings.ToValidUTF8(s[:bytes], "") + "…"
}

func blocks(result jsonrpc.Raw) []jsonrpc.Raw {
	return append(result.Get("content").Elements(), result.Get("contents").Elements()...)
}

// resultView shows a result or an error. The owner is "call" or "run", with its id.
func resultView(result jsonrpc.Raw, owner, id string) g.Node {
	all := blocks(result)
	var shown g.Group
	for n, block := range all[:min(len(all), mostShownBlocks)] {
		shown = append(shown, blockView(block, link("image", owner, id, "block", strconv.Itoa(n))))
	}
	if len(all) > mostShownBlocks {
		shown = append(shown, h.P(dim("and "+ui.Count(len(all)-mostShownBlocks, "more part"))))
	}
	if structured := result.Get("structuredContent"); len(all) == 0 {
		shown = g.Group{jsonView(cmp.Or(structured, result))}
	} else if structured != "" {
		shown = append(shown, h.Details(h.Summary(text("Structured content")), jsonView(structured)))
	}
	return h.Div(h.Class("result"), shown,
		h.P(h.A(h.Href(link("result", owner, id)), h.Target("_blank"), text("The whole JSON")), dim(" · "+ui.Bytes(int64(len(result))))))
}

// content is what a block holds, itself or in its resource.
func content(block jsonrpc.Raw) jsonrpc.Object { return cmp.Or(block.Get("resource"), block).Object() }

func decoded(content jsonrpc.Object) io.Reader {
	return base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(cmp.Or(content.Get("data"), content.Get("blob")).Text(), "=\r\n")))
}

// imageType goes by the bytes, whatever type the server has claimed for them. It is empty for what is not shown.
func imageType(content jsonrpc.Object) string {
	const sniffedBytes = 512
	head, _ := io.ReadAll(io.LimitReader(decoded(content), sniffedBytes))
	if mimeType := http.DetectContentType(head); slices.Contains(shownImages, mimeType) {
		return mimeType
	}
	return ""
}

func blockView(block jsonrpc.Raw, imageAddress string) g.Node {
	inner := content(block)
	mimeType, uri := inner.Get("mimeType").Text(), inner.Get("uri").Text()
	switch {
	case inner.Get("text") != "":
		return h.Div(g.If(uri != "", h.P(dim(shorten(uri, 300)))), h.Pre(h.TabIndex("0"), h.Code(prose(shorten(inner.Get("text").Text(), mostShownBytes)))))
	case imageType(inner) != "":
		return h.A(h.Href(imageAddress), h.Target("_blank"), h.Img(h.Src(imageAddress), h.Alt("An image in the result")))
	case block.Get("type").Text() == "resource_link":
		return h.P(h.Class("note"), text("A link to "+shorten(uri, 2000)))
	}
	return h.P(h.Class("note"), text("Not shown: "+shorten(strings.Join(strings.Fields(block.Get("type").Text()+" "+mimeType+" "+uri), " "), 300)))
}

// indent spells JSON as the terminal does.
func indent(value jsonrpc.Raw) string {
	var out strings.Builder
	write := ui.NewPrinter(&out).JSON
	for decoder := jsontext.NewDecoder(strings.NewReader(string(value)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); ; {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
		if decoder.StackDepth() > deepestIndent {
			write = ui.NewPrinter(&out).JSONLine
			break
		}
	}
	if write(value) != nil {
		return string(value)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

var jsonStrings = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

func jsonView(value jsonrpc.Raw) g.Node {
	source := string(value)
	if len(source) <= mostShownBytes {
		source = indent(value)
	}
	source = shorten(source, mostShownBytes)
	var parts g.Group
	end := 0
	for _, at := range jsonStrings.FindAllStringIndex(source, -1) {
		class := "string"
		if source[at[1]-1] == ':' {
			class = "member"
		}
		parts, end = append(parts, prose(source[end:at[0]]), h.Span(h.Class(class), text(source[at[0]:at[1]]))), at[1]
	}
	return h.Pre(h.TabIndex("0"), h.Code(parts, prose(source[end:])))
}

func (s *Site) findResult(r *http.Request) (jsonrpc.Raw, error) {
	query := r.URL.Query()
	if query.Has("call") {
		whole, err := loadCall(number(query, "call"))(r.Context())
		return jsonrpc.Own(whole.GetResult()), err
	}
	if run := s.runs.find(query.Get("run")); run != nil {
		return run.result, nil
	}
	return "", errNoRun
}

func (s *Site) serveResult(w http.ResponseWriter, r *http.Request) {
	result, err := s.findResult(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, indent(result))
}

func (s *Site) serveImage(w http.ResponseWriter, r *http.Request) {
	result, err := s.findResult(r)
	var image jsonrpc.Object
	if all, n := blocks(result), number(r.URL.Query(), "block"); n >= 0 && n < int64(len(all)) {
		image = content(all[n])
	}
	mimeType := imageType(image)
	if mimeType == "" {
		http.Error(w, cmp.Or(err, errors.New("this is no PNG, JPEG, GIF or WebP image")).Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", mimeType)
	_, _ = io.Copy(w, decoded(image))
}
