package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"

	"github.com/troupe-run/troupe"
	"github.com/troupe-run/troupe/engine"
	"github.com/troupe-run/troupe/wire"
)

var recordHistories = flag.String("record-histories", "", "add this build's histories to workflows/testdata/histories/`NAME`")

// everything gives each kind of command, and waits in each way.
const everything = `
graph:
  agents: {billing: {tools: ["desk.*"], approve: [desk.refund]}}
  steps:
    - {id: list, type: lua, script: "return {1, 2}"}
    - {id: each, type: for_each, depends_on: [list], for_each_items: "{{steps.list.result}}", for_each_body_steps: [{id: twice, type: lua, script: "return {item * 2}"}]}
    - {id: call, type: workflow, depends_on: [each], workflow_id: child}
    - {id: router, type: agent, no_auto_start: true, depends_on: [call]}
    - {id: billing, type: agent, no_auto_start: true}
    - {id: mail, type: mcp, no_auto_start: true, terminal: true, tool_name: mail}
    - {id: log, type: mcp, depends_on: [mail], tool_name: log}
graphs: {child: {steps: [{id: ask, type: human, timeout_s: 3600}]}}
replies:
  router: [{$error: 503}, {message: Billing can help., handoff: {to: billing}}]
  billing: [{$tool_calls: [{name: desk.lookup}, {name: desk.refund}]}, Refunded., {message: Mailing., handoff: {to: mail}}]
tools: {lookup: [{}], refund: [{$lost: true}], mail: [{}], log: [{$error: disk full}, {}]}`

// TestRecordHistories plays the run whose histories package workflows replays. It writes them only when asked.
func TestRecordHistories(t *testing.T) {
	_, address := newSite(t).dev()
	for name, every := range map[string]int{"whole": 0, "continued": 9} {
		t.Run(name, func(t *testing.T) {
			q, ctx := newQueue(t, address, engine.Options{ContinueEvery: every}), t.Context()
			run := q.begin(everything)
			approve := func(id, result string) {
				q.rests(run, "tasks: [{task_id: "+id+"}]")
				require.NoError(t, run.Answer(ctx, wire.TaskAnswer{TaskID: id, Approved: true, Result: []byte(result)}))
			}
			_, err := run.Post(ctx, wire.ChatResume{Text: "Refund me."})
			require.NoError(t, err)
			approve("c1.t1", "")
			approve("t1", "")
			approve("t2", `{"paid": true}`)
			_, err = run.Send(ctx, wire.ChatResume{Text: "Mail me."})
			require.NoError(t, err)
			q.rests(run, `error: {step: log}`)
			q.record(run, name+"-failed")
			require.NoError(t, run.Retry(ctx))
			q.rests(run, `status: completed`)
			q.record(run, name+"-retried")
			q.record(q.Client.Run(run.ID()+".call.1"), name+"-child")

			run = q.begin(everything)
			q.rests(run, `waiting: awaiting_human`)
			require.NoError(t, q.temporal.CancelWorkflow(ctx, run.ID(), ""))
			q.rests(run, `status: stopped`)
			q.record(run, name+"-cancelled")
		})
	}
}

func (q *queue) record(run *troupe.Run, name string) {
	_ = q.temporal.GetWorkflow(q.Context(), run.ID(), "").Get(q.Context(), nil) // only waits for it to close
	q.requireSoundHistory(run)
	if *recordHistories == "" {
		return
	}
	dir := filepath.Join("../../workflows/testdata/histories", *recordHistories)
	require.NoError(q, os.MkdirAll(dir, 0o755))
	host, err := os.Hostname()
	require.NoError(q, err)
	for i, events := range executions(q.T, q.temporal, run.ID()) {
		data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&historypb.History{Events: events})
		require.NoError(q, err)
		data = regexp.MustCompile(`"(\d+@)?`+regexp.QuoteMeta(host)+`[@:]`).ReplaceAll(data, []byte(`"recorder:`))
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%s-%d.json", name, i+1)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		require.NoError(q, err, "a recorded history is never replaced")
		_, err = file.Write(append(data, '\n'))
		require.NoError(q, err)
		require.NoError(q, file.Close())
	}
}
