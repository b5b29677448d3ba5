package config

import (
	"os"
	"path/filepath"
)

// ProjectFileName is the name of a project's own config file.
const ProjectFileName = ".mcp-mux.json"

// Project is what surrounds a directory. Its paths have their links resolved.
type Project struct {
	// File is the nearest project file at or above the directory, or "".
	File string
	// Checkout is the nearest folder with a .git, or else the directory itself.
	Checkout string
	// Root is the deeper of the nearest folder with a .git and File's folder, or else the directory itself.
	Root string
	// Candidates are the places where a project file was looked for, File included.
	Candidates []string
}

// FindProject walks up from an absolute directory.
func FindProject(dir string) Project { return FindProjectWith(dir, exists) }

// FindProjectWith is FindProject for a caller with its own view of which project files exist.
func FindProjectWith(dir string, hasFile func(path string) bool) Project {
	dir = RealPath(dir)
	var p Project
	for at := dir; p.File == "" || p.Checkout == ""; at = filepath.Dir(at) {
		if p.File == "" {
			candidate := filepath.Join(at, ProjectFileName)
			p.Candidates = append(p.Candidates, candidate)
			if hasFile(candidate) {
				p.File = candidate
			}
		}
		if p.Checkout == "" && exists(filepath.Join(at, ".git")) {
			p.Checkout = at
		}
		if p.Root == "" && (p.File != "" || p.Checkout != "") {
			p.Root = at
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	if p.Checkout == "" {
		p.Checkout = dir
	}
	if p.Root == "" {
		p.Root = dir
	}
	return p
}

// A dangling link exists: it is a project file that cannot be read, not the lack of one.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// RealPath resolves the links in a path, or cleans it if it does not exist.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}
