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

// inputName survives HTML and a form's encoding, whatever the field's name holds.
func inputName(f tools.Field) string { return "field." + url.QueryEscape(f.Name) }

// typed is a value as a user would type it.
func typed(value jsonrpc.Raw) string {
	if value.IsString() {
		return value.Text()
	}
	return string(value)
}

func formFields(fields []tools.Field, values jsonrpc.Object) g.Node {
	return g.Map(fields, func(f tools.Field) g.Node {
		traits := strings.Join(f.Types, " or ")
		if f.Required {
			traits = strings.TrimPrefix(traits+", required", ", ")
		}
		return h.Div(h.Class("input"), key(f.Name),
			h.Label(h.For(inputName(f)), h.Span(text(f.Name)), dim(" "+traits)),
			input(f, values.Get(f.Name)),
			g.If(f.Description != "", h.P(h.Class("dim"), prose(shorten(f.Description, 1000)))))
	})
}

func input(f tools.Field, value jsonrpc.Raw) g.Node {
	common := g.Group{h.ID(inputName(f)), h.Name(inputName(f)), g.If(f.Required, h.Required())}
	var hint string
	if f.Default != "" {
		hint = "default: " + ui.Escape(shorten(typed(f.Default), 100))
	}
	switch {
	case f.Choices != nil:
		chosen := append(value.Elements(), value)
		return h.Select(common, g.If(f.Many, h.Multiple()), g.If(!f.Many, option("", hint, false)), g.Map(f.Choices, func(c tools.Choice) g.Node {
			return option(string(c.Value), cmp.Or(c.Title, typed(c.Value)), slices.Contains(chosen, c.Value))
		}))
	case slices.Equal(f.Types, []string{"number"}), slices.Equal(f.Types, []string{"integer"}):
		return h.Input(common, h.InputMode("decimal"), h.AutoComplete("off"), h.Placeholder(hint), h.Value(string(value)))
	case hint == "" && slices.Contains(f.Types, "array"):
		hint = "a JSON list: […]"
	case hint == "" && slices.Contains(f.Types, "object"):
		hint = "a JSON object: {…}"
	}
	return textarea(typed(value), common, h.Rows("1"), h.Placeholder(hint))
}

// textarea holds its text as it is, since that is sent back. HTML drops a first line end.
func textarea(content string, attributes ...g.Node) g.Node {
	return h.Textarea(g.Group(attributes), h.SpellCheck("false"), g.Text("\n"+content))
}

// readFields leaves out the fields that are empty.
func readFields(fields []tools.Field, form url.Values) (jsonrpc.Raw, error) {
	values := jsonrpc.EmptyObject.Object()
	for _, f := range fields {
		given := slices.DeleteFunc(slices.Clone(form[inputName(f)]), func(s string) bool { return s == "" })
		var items []jsonrpc.Raw
		for _, entered := range given {
			if f.Choices != nil && !slices.ContainsFunc(f.Choices, func(c tools.Choice) bool { return string(c.Value) == entered }) {
				return "", errors.New("the choices of " + f.Name + " have changed; choose again")
			}
			value, err := jsonrpc.Raw(entered), error(nil)
			if f.Choices == nil {
				value, err = f.Parse(entered)
			}
			if err != nil {
				return "", err
			}
			items = append(items, value)
		}
		if f.Many && items != nil {
			values = values.With(f.Name, jsonrpc.Array(items))
		} else if items != nil {
			values = values.With(f.Name, items[0])
		}
	}
	return values.Raw(), nil
}

// fitsForm reports whether the form would send these values back unchanged.
func fitsForm(fields []tools.Field, values jsonrpc.Object) bool {
	form := url.Values{}
	for _, f := range fields {
		switch value := values.Get(f.Name); {
		case f.Many:
			for _, item := range value.Elements() {
				form.Add(inputName(f), string(item))
			}
		case f.Choices != nil:
			form.Set(inputName(f), string(value))
		case strings.ContainsAny(typed(value), "\r\x00"):
			return false
		default:
			form.Set(inputName(f), typed(value))
		}
	}
	sent, err := readFields(fields, form)
	for name, value := range values.All() {
		if back := sent.Get(name); err != nil || back.IsString() != value.IsString() || typed(back) != typed(value) {
			return false
		}
	}
	return true
}
