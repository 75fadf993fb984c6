// Package examples embeds the examples that `troupe init` and Studio offer as templates.
package examples

import "embed"

// Templates has a folder for each example, with its graph, scenarios and scripted replies.
//
//go:embed */graph.yaml */*.test.yaml */replies.yaml
var Templates embed.FS
