package web

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// limitKeywords are shown beside a field, and static/limits.js checks them.
var limitKeywords = strings.Fields("format minimum exclusiveMinimum maximum exclusiveMaximum minLength maxLength minItems maxItems pattern")

// typed is a value as a user would type it.
func typed(value jsonrpc.Raw) string {
	if value.IsString() {
		return value.Text()
	}
	return string(value)
}

// formFields are empty. What is in them is the script's to keep.
func formFields(fields []tools.Field) g.Node {
	return g.Map(fields, func(f tools.Field) g.Node {
		traits, limits := f.Traits(), jsonrpc.Object{}.With("type", jsonrpc.String(strings.Join(f.Types, " ")))
		for _, keyword := range limitKeywords {
			if value := f.Schema.Get(keyword); value != "" {
				traits, limits = traits+", "+keyword+" "+shorten(typed(value), 100), limits.With(keyword, value)
			}
		}
		title := h.Span(h.Strong(text(f.Name)), dim(" "+traits))
		about := g.If(f.Description != "", h.P(h.Class("dim"), prose(shorten(f.Description, 1000))))
		if f.Fields != nil {
			return h.FieldSet(h.Class("input"), key(f.Name), h.Legend(title), about, formFields(f.Fields))
		}
		return h.Div(h.Class("input"), key(f.Name),
			h.Label(title, input(f, g.Group{h.Name(f.Key), h.Data("limits", string(limits.Raw())), g.If(f.Required, h.Required())})), about)
	})
}

func input(f tools.Field, common g.Node) g.Node {
	var hint string
	if f.Default != "" {
		hint = "default: " + ui.Escape(shorten(typed(f.Default), 100))
	}
	switch {
	case f.Choices != nil:
		return h.Select(common, g.If(f.Many, h.Multiple()), g.If(!f.Many, option("", hint, false)), g.Map(f.Choices, func(c tools.Choice) g.Node {
			return option(string(c.Value), cmp.Or(c.Title, typed(c.Value)), false)
		}))
	case slices.Equal(f.Types, []string{"number"}), slices.Equal(f.Types, []string{"integer"}):
		return h.Input(common, h.InputMode("decimal"), h.AutoComplete("off"), h.Placeholder(hint))
	case hint == "" && slices.Contains(f.Types, "array"):
		hint = "a JSON list: […]"
	case hint == "" && slices.Contains(f.Types, "object"):
		hint = "a JSON object: {…}"
	}
	return h.Textarea(common, h.SpellCheck("false"), h.Rows("1"), h.Placeholder(hint))
}

// readFields leaves out the fields that are empty.
func readFields(fields []tools.Field, form url.Values) (jsonrpc.Raw, error) {
	values := jsonrpc.EmptyObject.Object()
	for _, f := range fields {
		value, err := readField(f, form)
		if err != nil {
			return "", err
		}
		if value != "" && (value != jsonrpc.EmptyObject || f.Fields == nil || f.Required) {
			values = values.With(f.Name, value)
		}
	}
	return values.Raw(), nil
}

func readField(f tools.Field, form url.Values) (jsonrpc.Raw, error) {
	switch entered := form.Get(f.Key); {
	case f.Fields != nil:
		return readFields(f.Fields, form)
	case entered == "":
		return "", nil
	case f.Choices == nil:
		return f.Parse(entered)
	}
	var chosen []jsonrpc.Raw
	for _, entered := range form[f.Key] {
		if !slices.ContainsFunc(f.Choices, func(c tools.Choice) bool { return string(c.Value) == entered }) {
			return "", errors.New("the choices of " + f.Name + " have changed; choose again")
		}
		chosen = append(chosen, jsonrpc.Raw(entered))
	}
	if f.Many {
		return jsonrpc.Array(chosen), nil
	}
	return chosen[0], nil
}

// writeFields is the reverse of readFields. It reports whether the form would send these values back unchanged.
func writeFields(fields []tools.Field, values jsonrpc.Object, form url.Values) (fits bool) {
	held := 0
	for _, f := range fields {
		value := values.Get(f.Name)
		switch {
		case value == "", f.Fields != nil && !writeFields(f.Fields, value.Object(), form):
			continue
		case f.Many:
			for _, item := range value.Elements() {
				form.Add(f.Key, string(item))
			}
		case f.Choices != nil:
			form.Set(f.Key, string(value))
		default:
			form.Set(f.Key, strings.NewReplacer("\r", "", "\x00", "").Replace(typed(value)))
		}
		if back, _ := readField(f, form); back.IsString() == value.IsString() && (typed(back) == typed(value) || f.Fields != nil && value.IsObject()) {
			held++
		}
	}
	return held == values.Len()
}
