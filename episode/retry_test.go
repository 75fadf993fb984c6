package episode_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/wire"
)

func TestF5RetryInsideALoopRepeatsNoFinishedCall(t *testing.T) {
	p := play(t, `
graph:
  steps:
    - {id: fetch, type: mcp, tool_name: fetch}
    - id: each
      type: for_each
      depends_on: [fetch]
      for_each_items: [1, 2, 3]
      for_each_max_parallel: 1
      for_each_body_steps:
        - {id: charge, type: mcp, tool_name: charge, tool_args: {n: "{{item}}"}}
        - {id: mail, type: mcp, tool_name: mail, tool_args: {n: "{{item}}"}}
    - {id: report, type: lua, depends_on: [each], script: "return {n = steps.each.result.succeeded_count}"}
tools: {fetch: [{}], charge: [{}, {}, {}], mail: [{}, {$error: mailbox full}, {}, {}]}`)
	status := p.expect(`{error: {code: MCP_TOOL_FAILED, step: each}, steps: {each: {progress: {done: 1, total: 3}}, report: {skip_reason: blocked}}}`)
	require.Contains(t, status.Error.Message, "step each[1].mail")
	p.retry()
	p.expect(`{status: completed, attempt: 2, error: null, output: {n: 3}, steps: {each: {turns: 1}}}`)
	require.Equal(t, []string{"fetch{}", `charge{"n":1}`, `mail{"n":1}`, `charge{"n":2}`, `mail{"n":2}`, `mail{"n":2}`, `charge{"n":3}`, `mail{"n":3}`}, p.sent())
	require.Equal(t, p.Commands[4].Tool.Key, p.Commands[5].Tool.Key)
	require.NotEqual(t, p.Commands[2].Tool.Key, p.Commands[4].Tool.Key)
}

func TestF5RetryAfterAnAgentsToolCallAsksOnlyTheModelAgain(t *testing.T) {
	p := play(t, `
graph: {steps: [{id: a, type: agent}]}
replies: {a: [{$tool_calls: [{name: pay}]}, {$error: 401}, Paid.]}
tools: {pay: [{paid: true}]}`)
	p.expect(`status: failed`)
	p.retry()
	p.expect(`output: {message: Paid.}`)
	require.Equal(t, []string{"pay{}"}, p.sent())
	require.Equal(t, p.models()[1].Messages, p.models()[2].Messages)
}

func TestF4F5AWriteThatWasStoppedInFlightIsAskedAbout(t *testing.T) {
	p := play(t, `{graph: {steps: [{id: pay, type: mcp, tool_name: pay, on_unknown: fail}]}, tools: {pay: [{$after_ms: 9000, $reply: {}}]}}`)
	p.signal("control", `command: stop`)
	p.expect(`{status: stopped, steps: {pay: {status: cancelled}}}`)
	p.retry()
	p.expect(`tasks: [{kind: outcome_unknown}]`)
	p.signal("task_answer", `{task_id: t1, approved: false}`)
	p.expect(`error: {code: OUTCOME_UNKNOWN}`)
	require.Len(t, p.sent(), 1)
}

func TestF5RetryReachesIntoAChild(t *testing.T) {
	p := play(t, `
graph: {steps: [{id: call, type: workflow, workflow_id: child}]}
graphs: {child: {steps: [{id: a, type: mcp, tool_name: a}, {id: b, type: mcp, depends_on: [a], tool_name: b}]}}
tools: {a: [{}], b: [{$error: down}, {up: true}]}`)
	p.expect(`error: {code: WORKFLOW_CALL_FAILED}`)
	p.retry()
	p.expect(`output: {up: true}`)
	require.Equal(t, []string{"a{}", "b{}", "b{}"}, (&played{Run: p.world.Runs()[1]}).sent())
}

func TestF5OnlyAFailedOrStoppedRunThatStartedIsRetried(t *testing.T) {
	p := play(t, `graph: {steps: [{id: a, type: lua, script: "return {}"}]}`)
	p.expect(`status: completed`)
	require.ErrorContains(t, p.Retry(), "has completed")
	require.ErrorContains(t, play(t, `graph: {steps: [{id: a}]}`).Retry(), "never started")
}

func TestATaskTimesOutAndIsAskedAgainOnRetry(t *testing.T) {
	p := play(t, `graph: {steps: [{id: ask, type: human, timeout_s: 60}]}`)
	p.world.Sleep(59 * time.Second)
	p.expect(`tasks: [{task_id: t1, deadline: 60000}]`)
	p.world.Sleep(2 * time.Second)
	p.expect(`error: {code: HUMAN_TASK_FAILED, message: "step ask: nobody answered task t1 within timeout_s (60 s)"}`)
	p.retry()
	p.expect(`tasks: [{task_id: t1, deadline: 121000}]`)
}

func TestW3IdleTimeout(t *testing.T) {
	const graph = `{replies: {a: [Hi.]}, graph: {settings: {episode: {idle_timeout_s: 10}}, steps: [{id: a, type: agent, no_auto_start: true}]}}`
	chat := play(t, graph)
	chat.world.Sleep(9 * time.Second)
	chat.signal("chat_resume", `text: Hello`)
	chat.world.Sleep(9 * time.Second)
	chat.signal("chat_resume", `text: ""`) // a refused signal is no sign of life
	chat.expect(`status: paused`)
	chat.world.Sleep(2 * time.Second)
	chat.expect(`{status: completed, outcome: idle}`)

	other := play(t, graph)
	other.world.Sleep(11 * time.Second)
	other.expect(`error: {code: EPISODE_STALLED}`)
}

func TestF4PauseReachesAChild(t *testing.T) {
	p := play(t, `
graph: {steps: [{id: call, type: workflow, workflow_id: child}]}
graphs: {child: {steps: [{id: a, type: mcp, tool_name: draft}, {id: b, type: mcp, depends_on: [a], tool_name: send}]}}
tools: {draft: [{$after_ms: 500, $reply: {}}], send: [{sent: true}]}`)
	p.signal("control", `command: pause`)
	p.expect(`waiting: operator`)
	child := &played{Run: p.world.Runs()[1]}
	require.Equal(t, []string{"draft{}"}, child.sent())
	p.signal("control", `command: resume`)
	require.Equal(t, wire.Running, p.Status().Status)
	p.expect(`output: {sent: true}`)
}
