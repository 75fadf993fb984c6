package check_test

import (
	"fmt"

	"github.com/troupe-run/troupe/check"
)

func ExampleFile() {
	_, findings := check.File("graph.yaml", []byte(`
steps:
  - {id: draft, type: llm_call, prompt: Write a greeting.}
  - {id: edit, type: llm_call, prompt: "Shorten {{steps.draft.result.text}}"}
`), check.Options{})
	for _, f := range findings {
		fmt.Println(f.Line, f.Code, f.BlocksStart())
	}
	// Output: 4 template_step_not_before true
}
