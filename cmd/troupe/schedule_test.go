//go:build external

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/wire"
)

func TestExternalTheNightlyBatchRunsFromItsSchedule(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../examples/nightly-batch/README.md")
	require.NoError(t, err)
	commands := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, commands)

	s := newSite(t)
	_, address := s.dev()
	s.env = append(s.env, "TEMPORAL_ADDRESS="+address)
	shell := exec.Command("sh", "-ec", string(commands[1]))
	shell.Dir, shell.Env = "../..", s.env
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", out)

	var tasks []wire.Task
	s.until("the scheduled run asks for its sign-off", func() bool {
		out, _ := s.command("tasks", "--json").Output()
		return json.Unmarshal(out, &tasks) == nil && len(tasks) > 0
	})
	require.Regexp(t, `^nightly-batch-\d{4}-`, tasks[0].RunID)
	s.run("approve", tasks[0].RunID, "t1")
	require.JSONEq(t, `{"checked": 2000, "unpaid": 8, "owed_cents": 4800}`, string(s.status(tasks[0].RunID).Output))
}
