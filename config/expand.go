package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// variable matches ${VAR} and ${VAR:-default}, and $${ which is a literal ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// An expander fills in variables. It leaves one that is not set as it was written.
type expander struct {
	used  map[string]string // may be nil
	unset []string
}

func (x *expander) text(text string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		parts := variable.FindStringSubmatch(written)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case name == "":
			return "${"
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set:
			x.unset = append(x.unset, name)
			return written
		case x.used != nil:
			x.used[name] = value
		}
		return value
	})
}

func (x *expander) list(items []string) []string {
	for i, item := range items {
		items[i] = x.text(item)
	}
	return items
}

func (x *expander) values(entries map[string]string) map[string]string {
	for name, value := range entries {
		entries[name] = x.text(value)
	}
	return entries
}

// needs ends a sentence about something that lacks these variables.
func needs(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return fmt.Sprintf("needs %s, which is not set in %s; set it there and start that process again",
		strings.Join(names, " and "), thisProcess())
}

// thisProcess tells a person which of several processes lacks a variable. It
// leaves out the arguments, which may hold anything.
func thisProcess() string {
	command := filepath.Base(os.Args[0])
	if len(os.Args) > 1 && strings.Trim(os.Args[1], "abcdefghijklmnopqrstuvwxyz") == "" {
		command += " " + os.Args[1]
	}
	return fmt.Sprintf("process %d (%s)", os.Getpid(), command)
}
