package known

// IsMCPRemote reports whether the command is mcp-remote, which stands in front of a URL.
// It has no row, since its lists and its state are those of whatever server is behind it.
func (c Command) IsMCPRemote() bool {
	return c.Name == "mcp-remote" && (c.Kind == NPM || c.Kind == Program) && (c.Bin == "" || c.Bin == c.Name)
}
