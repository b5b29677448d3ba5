package servers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/stakes"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// Operation says what a Change does to its key.
type Operation string

// The operations. Add and Drop go with lists.
const (
	Assign Operation = "="
	Add    Operation = "+="
	Drop   Operation = "-="
	Unset  Operation = "unset"
)

const includeTools, excludeTools, sandboxKey = "includeTools", "excludeTools", "sandbox"

// Change is one edit of an entry, with its value as a user would type it.
type Change struct {
	Key       string
	Operation Operation
	Value     string
}

// SetCommand returns mcpctl set.
func SetCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "set SERVER KEY=VALUE...",
		Short: "Change keys of a server, and keep the rest",
		Long: `Change keys of a server's entry, or give settings to a wrapped server. A list is
items with commas between them, or JSON; KEY+=ITEMS adds to it, and KEY-=ITEMS
takes from it. A time may be given as 90s or 5m, and a size as 2GB.

The keys, with env.NAME and headers.NAME for one member:
` + keyList(),
		Example: `  mcpctl set db mode=shared requestTimeoutMs=5m
  mcpctl set db 'excludeTools+=drop_*' 'env.PGPASSWORD=${secret:db}'`,
		ValidArgsFunction: completeChange,
	}, parseChange)
}

// UnsetCommand returns mcpctl unset.
func UnsetCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:               "unset SERVER KEY...",
		Short:             "Remove keys of a server, so that their defaults apply",
		Example:           `  mcpctl unset db mode env.DEBUG`,
		ValidArgsFunction: completeSetKeys,
	}, func(word string) (Change, error) {
		if strings.Contains(word, "=") {
			return Change{}, cli.UsageErrorf("give each key alone; to take items from a list, use mcpctl set SERVER KEY-=ITEMS")
		}
		return Change{Key: word, Operation: Unset}, nil
	})
}

func keyList() string {
	var lines []string
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(keyTypes())), 5) {
		lines = append(lines, "  "+strings.Join(keys, " "))
	}
	return strings.Join(lines, "\n")
}

func parseChange(word string) (Change, error) {
	key, value, found := strings.Cut(word, "=")
	if !found {
		return Change{}, cli.UsageErrorf("write each change as KEY=VALUE, with no space around the =")
	}
	for _, operation := range []Operation{Add, Drop} {
		if list, ok := strings.CutSuffix(key+"=", string(operation)); ok {
			return Change{list, operation, value}, nil
		}
	}
	return Change{key, Assign, value}, nil
}

func changeCommand(cmd *cobra.Command, parse func(word string) (Change, error)) *cobra.Command {
	var project bool
	projectFlag(cmd, &project)
	cmd.Args = cobra.MinimumNArgs(2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var changes []Change
		for _, word := range args[1:] {
			change, err := parse(word)
			if err != nil {
				return err
			}
			// A shell makes two words of watch=*.{ts,js}, of which only the last would count.
			if change.Operation == Assign && slices.ContainsFunc(changes, func(earlier Change) bool { return earlier.Key == change.Key }) {
				return cli.UsageErrorf("%q is given twice; if its value has braces, quote it from your shell", change.Key)
			}
			changes = append(changes, change)
		}
		return Set(cmd.Context(), cli.Console(cmd), ".", args[0], project, changes)
	}
	return cmd
}

// Set makes all of the changes or none, in the user config or the file of dir's project, and has a running daemon apply them.
// The changes, of which there is at least one, are all Unset or none of them.
func Set(ctx context.Context, c *ui.Console, dir, name string, project bool, changes []Change) error {
	f, err := chooseFileIn(dir, project)
	if err != nil {
		return err
	}
	defer stakes.Watch(ctx, c)()
	var approved bool
	var t target
	typed := name
	file, err := f.update(func(doc *edit.File, before *config.File) (err error) {
		if t, err = f.find(ctx, before, typed); err != nil {
			return err
		}
		if err := cmp.Or(t.checkEffect(changes), t.need(f, doc)); err != nil {
			return err
		}
		name = t.key
		approved = project && f.approved(before, name)
		for _, change := range changes {
			if err := change.apply(ctx, f, doc, name); err != nil {
				return err
			}
		}
		return checkChanged(doc, t)
	})
	if err != nil {
		return err
	}
	var warnings []string
	if entry := file.Server(name); entry != nil {
		warnings = entry.Warnings
	}
	// The user's own change of what they have approved needs no second look. Another file of variables does.
	if approved && !slices.ContainsFunc(changes, func(c Change) bool { return c.Key == "envFile" && c.Operation != Unset }) {
		err = trust.Approve(f.layout, file, name)
	} else if project && !file.Server(name).Disabled {
		warnings = append(warnings, name+" waits for approval; run mcpctl trust")
	}
	if warning := cmp.Or(f.overridden(name), t.othersReached()); warning != "" {
		warnings = append(warnings, warning)
	}
	err = cmp.Or(err, control.ReloadIfRunning(ctx))
	warnings = append(warnings, unmatchedTools(ctx, dir, typed, changes)...)
	c.Out.Printf("%s of %s in %s\n", describeChanges(changes), typed, ui.Path(f.path))
	for _, warning := range warnings {
		c.Warnf("%s", warning)
	}
	return err
}

// unmatchedTools warns of a new item of a filter that matches no tool. A slip in excludeTools would leave that tool on offer.
func unmatchedTools(ctx context.Context, dir, name string, changes []Change) (warnings []string) {
	filter := config.ToolFilter{Server: name}
	for _, c := range changes {
		items, _ := parseList(c.Key, c.Value)
		if c.Operation != Drop && c.Key == includeTools {
			filter.Include = append(filter.Include, items...)
		} else if c.Operation != Drop && c.Key == excludeTools {
			filter.Exclude = append(filter.Exclude, items...)
		}
	}
	if filter.Include == nil && filter.Exclude == nil {
		return nil
	}
	tools := complete.OwnToolNames(ctx, dir, name)
	if len(tools) == 0 {
		return nil
	}
	for _, pattern := range filter.Unmatched(tools) {
		warnings = append(warnings, fmt.Sprintf("%q matches no tool of %s%s", pattern, name, ui.DidYouMean(pattern, tools)))
	}
	return warnings
}

func describeChanges(changes []Change) string {
	done := "Set "
	if changes[0].Operation == Unset {
		done = "Unset "
	}
	var keys []string
	for _, change := range changes {
		keys = append(keys, change.Key)
	}
	return done + strings.Join(slices.Compact(keys), ", ")
}

func (f editedFile) approved(file *config.File, name string) bool {
	approvals, _ := trust.Load(f.layout)
	return approvals.Approves(file, name)
}

// checkChanged refuses an entry that would not run, and drops a wrapped server's that has no setting left.
func checkChanged(doc *edit.File, t target) error {
	name, wrapped := t.key, t.entry == nil || t.entry.SettingsOnly()
	if wrapped {
		if dropped, err := t.dropIfEmpty(doc); dropped || err != nil {
			return err
		}
	}
	after, err := configfile.Read(doc)
	if err != nil {
		return err
	}
	switch entry := after.Server(name); {
	case wrapped && entry.Written.Launch:
		return fmt.Errorf("%s is wrapped, so its command, variables and folder are in its client's config; nothing was changed", t.name)
	case !wrapped && entry.SettingsOnly():
		return fmt.Errorf("%s needs a command or a url; nothing was changed", name)
	}
	for _, fault := range after.Errors() {
		if fault.Server == name {
			return fmt.Errorf("%s: %s; nothing was changed", name, fault.Message)
		}
	}
	return nil
}

func (c Change) apply(ctx context.Context, f editedFile, doc *edit.File, name string) error {
	within, kind, err := resolveKey(c.Key)
	if err != nil {
		return err
	}
	entry := configfile.Path(doc, name)
	members, path := edit.Members(doc.Get(entry...)), slices.Concat(entry, within)
	value, err := c.value(f, kind, members)
	if err != nil {
		return err
	}
	for _, member := range members {
		if len(within) == 1 && isSpellingOf(c.Key, member) {
			if err := doc.Set(append(slices.Clip(entry), member.Name), nil); err != nil {
				return err
			}
		}
	}
	if within[0] == sandboxKey {
		return setSandbox(doc, slices.Concat(entry, within[:1]), within[1:], value)
	}
	switch {
	case value != nil:
	case len(within) == 1:
		return doc.Set(path, nil)
	case doc.Get(path...) == nil:
		table := path[:len(path)-1]
		return fmt.Errorf("%s has no %s, so nothing was changed%s", name, c.Key, ui.DidYouMean(within[1], doc.Names(table...)))
	default:
		return unsetMember(doc, path)
	}
	if err := protect(ctx, doc, specWith(within, value)); err != nil {
		return err
	}
	return doc.Set(path, value)
}

// setSandbox keeps a server confined, and its grants, until it is told otherwise: true and an object both mean on.
func setSandbox(doc *edit.File, path, member []string, value jsontext.Value) error {
	switch hasGrants := doc.Get(path...).Kind() == '{'; {
	case len(member) == 0 && hasGrants && value.Kind() == 't', len(member) > 0 && !hasGrants && value == nil:
		return nil
	case len(member) > 0 && !hasGrants:
		return doc.Set(path, edit.Object(edit.Member{Name: member[0], Value: value}))
	}
	return doc.Set(slices.Concat(path, member), value)
}

// unsetMember also removes the table, if nothing is left of it but its braces.
func unsetMember(doc *edit.File, path []string) error {
	table := path[:len(path)-1]
	if err := doc.Set(path, nil); err != nil || doc.Source(table) != "{}" {
		return err
	}
	return doc.Set(table, nil)
}

// value is what the key is to hold in an entry with these members; nil is nothing.
func (c Change) value(f editedFile, kind reflect.Kind, members []edit.Member) (jsontext.Value, error) {
	if paths, err := parseList(c.Key, c.Value); err == nil && (c.Key == "sandbox.read" || c.Key == "sandbox.write") {
		for i, path := range paths {
			paths[i] = f.anchored(path)
		}
		c.Value = string(edit.Marshal(paths))
	}
	switch {
	case c.Operation == Unset:
		return nil, nil
	case c.Operation == Assign && c.Key == "args" && c.Value != "" && !strings.HasPrefix(strings.TrimSpace(c.Value), "["):
		return nil, cli.UsageErrorf(`give the arguments as a list, such as 'args=["-y", "server"]', or add one with args+=WORD`)
	case c.Operation == Assign && (c.Key == "cwd" || c.Key == "envFile"):
		return edit.Marshal(f.anchored(c.Value)), nil
	case c.Operation == Assign:
		return parseValue(c.Key, kind, c.Value)
	case kind != reflect.Slice && kind != reflect.Pointer:
		return nil, cli.UsageErrorf("%s goes with a list, and %q is none", c.Operation, c.Key)
	}
	var items []string
	switch held := meaning(c.Key, members...); {
	case held == nil && c.Key == includeTools:
		return nil, fmt.Errorf("with no %s every tool is offered; to offer only some, write %[1]s=ITEMS, and to hide some, %s+=ITEMS", includeTools, excludeTools)
	case held.Kind() == 't':
		return nil, fmt.Errorf("%s is true, which covers every name; to name some, write %[1]s=ITEMS", c.Key)
	default:
		_ = json.Unmarshal(held, &items) // No key is no items.
	}
	given, err := parseList(c.Key, c.Value)
	for _, item := range given {
		switch has := slices.Contains(items, item); {
		case c.Operation == Drop && !has:
			return nil, fmt.Errorf("%s does not hold each of these items; nothing was changed", c.Key)
		case c.Operation == Drop:
			items = slices.DeleteFunc(items, func(other string) bool { return other == item })
		case !has || c.Key == "args":
			items = append(items, item)
		}
	}
	if len(items) == 0 && c.Key == excludeTools {
		return nil, err
	}
	return edit.Marshal(items), err
}

// specWith is an entry that holds nothing of note but one value, so that only that value is judged.
func specWith(path []string, value jsontext.Value) configfile.Spec {
	for _, name := range slices.Backward(path) {
		value = edit.Object(edit.Member{Name: name, Value: value})
	}
	var given configfile.Spec
	_ = json.Unmarshal(value, &given) // The config's parser reports a wrong type.
	spec := configfile.Spec{Command: cmp.Or(given.Command, "any"), Args: given.Args, Env: given.Env, Headers: given.Headers, OAuth: given.OAuth}
	if given.URL != "" {
		spec = configfile.Spec{URL: given.URL}
	}
	if _, err := spec.Check("any"); err != nil {
		return configfile.Spec{Command: "any"}
	}
	return spec
}
