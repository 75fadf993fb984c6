package episode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/troupe-run/troupe/wire"
)

// A child reports by signal. One that is terminated cannot, so the parent also
// looks at it, at growing intervals.
const firstCheckMs, lastCheckMs = 30_000, 3_600_000

// child is a workflow_call's run.
type child struct {
	RunID string `json:"run_id"`
	// Prefix makes its tasks' ids unique in the parent.
	Prefix string          `json:"prefix"`
	Input  json.RawMessage `json:"input"`
	// Started says that it may exist, and RetryOf names its execution that failed or was stopped.
	Started bool   `json:"started,omitempty"`
	RetryOf string `json:"retry_of,omitempty"`
	// Checking says that the call's command is a check, not a start.
	Checking bool `json:"checking,omitempty"`
	Checks   int  `json:"checks,omitempty"`
	// Reviving says that a retried parent has yet to learn what became of it.
	Reviving bool `json:"reviving,omitempty"`

	// Held says that the parent has paused it, and so knows that it will resume it.
	Held   bool        `json:"held,omitempty"`
	Paused bool        `json:"paused,omitempty"`
	Detail string      `json:"detail,omitempty"`
	Tasks  []wire.Task `json:"tasks,omitempty"`
	Usage  wire.Usage  `json:"usage,omitzero"`
	// Instance identifies it in the parent's events, while it is open there.
	Instance string `json:"instance,omitempty"`
}

func (m *Machine) depth() int {
	if m.s.Parent == nil {
		return 0
	}
	return m.s.Parent.Depth
}

func (m *Machine) startChild(f *frame) {
	r := m.renderer(f)
	template := f.def.Input
	if template == nil {
		template = json.RawMessage(`"{{input}}"`)
	}
	input := r.object("input", template)
	if m.depth() >= wire.MaxChildDepth {
		r.fault = fault(wire.CodeChildFailed, "child runs may be %d deep, and calling %s would pass that limit", wire.MaxChildDepth, f.def.WorkflowID)
	}
	if problem := cmp.Or(r.fault, m.overBudget(1)); problem != nil {
		m.fail(f, problem)
		return
	}
	m.s.Count.Child++
	number := strconv.Itoa(m.s.Count.Child)
	id := m.s.RunID + "." + f.def.ID + "." + number
	if len(id) > 200 { // Temporal's SQL stores hold ids of 255 bytes
		id = digest(m.s.RunID)[:22] + "." + number
	}
	c := m.newCall(f, childCall)
	c.Child = &child{RunID: id, Prefix: "c" + number + ".", Input: input}
	m.announceChild(c)
	m.move(c, queued, 0)
}

func (m *Machine) announceChild(c *call) {
	c.Child.Instance = m.newInstance()
	m.emit(wire.Event{
		Type: wire.EventRunStarted, RunID: c.Child.RunID, RunInstanceID: c.Child.Instance, Label: c.frame.def.WorkflowID,
		ParentRunID: m.s.RunID, ParentRunInstanceID: strconv.Itoa(m.s.Attempt),
		ParentStepID: c.frame.ID, ParentStepInstanceID: c.frame.Instance,
	})
}

func (m *Machine) childCommand(c *call, cmd *Command) {
	ch, def := c.Child, c.frame.def
	if ch.Checking {
		cmd.CheckChild = ch.RunID
		return
	}
	ch.Started = true
	start := wire.Start{RetryOf: ch.RetryOf, Parent: &wire.Parent{RunID: m.s.RunID, Depth: m.depth() + 1, OutputFrom: def.OutputFrom}}
	if budget := m.budget(); budget > 0 {
		start.Parent.MaxTokens = max(1, budget-m.s.Usage.Total())
	}
	if ch.RetryOf == "" {
		start.TriggerPayload, start.Graphs = ch.Input, m.s.Graphs
		start.Replies, start.Tools = maps.Clone(m.s.Replies), maps.Clone(m.s.Tools)
		if start.Graph = m.s.Graphs[def.WorkflowID]; start.Graph == nil {
			start.Workflow = def.WorkflowID
		}
	}
	cmd.StartChild = &ChildStart{RunID: ch.RunID, Start: start}
}

func (m *Machine) checkChild(c *call) {
	c.Child.Checking = true
	m.move(c, queued, 0)
}

func (m *Machine) watchChild(c *call) {
	delay := min(int64(firstCheckMs)<<min(c.Child.Checks, 10), lastCheckMs)
	if c.Child.Reviving {
		delay = min(delay/firstCheckMs*1000, lastCheckMs)
	}
	c.Child.Checks++
	m.move(c, watching, m.s.Now+delay)
}

// ChildClosed says that a child's workflow has closed, which matters if it has not reported.
func (m *Machine) ChildClosed(runID string, now int64) {
	m.at(now)
	if c := m.childCall(runID); c != nil && c.Phase == watching {
		m.checkChild(c)
		m.advance()
	}
}

func (m *Machine) childCall(runID string) *call {
	//workflowcheck:ignore at most one matches
	for _, c := range m.calls {
		if c.Child != nil && c.Child.RunID == runID {
			return c
		}
	}
	return nil
}

// childAnswered takes the result of starting or checking a child.
func (m *Machine) childAnswered(c *call, report wire.ChildReport, problem *wire.Fault) {
	ch := c.Child
	checked := ch.Checking && problem == nil
	unfinished := report.Status == "" || report.Status == wire.Failed || report.Status == wire.Stopped
	switch {
	case problem != nil && !ch.Checking:
		m.childEnded(c, wire.ChildReport{Status: wire.Failed, Error: &wire.Failure{Code: problem.Code, Message: problem.Message}})
	case checked && ch.Reviving && unfinished:
		ch.RetryOf, ch.Checking, ch.Reviving, ch.Checks = report.Execution, false, false, 0
		if report.Error != nil && report.Error.Code == wire.CodeStartRefused {
			ch.RetryOf = "" // nothing ran, and its graph may have been published since
		}
		m.move(c, queued, 0)
	case checked && report.Status == "":
		m.childEnded(c, wire.ChildReport{Status: wire.Failed, Error: &wire.Failure{Code: wire.CodeTerminated, Message: "Temporal no longer has it"}})
	case checked && report.Status.Ended():
		m.childEnded(c, report)
	case checked && ch.Reviving:
		// A parent that was terminated never stopped it, and has missed its reports. A new attempt makes them again.
		m.controlChild(ch, wire.Stop)
		m.watchChild(c)
	default:
		m.watchChild(c)
	}
}

func (m *Machine) takeReport(payload []byte) *wire.Refusal {
	var report wire.ChildReport
	if err := json.Unmarshal(payload, &report); err != nil {
		return malformed(wire.SignalChildReport, "only child runs send this signal")
	}
	c := m.childCall(report.RunID)
	switch {
	case c == nil:
	case c.Child.Reviving:
		// This is from the attempt that the parent stops; the next check decides.
	case report.Status.Ended():
		m.childEnded(c, report)
	default:
		m.countChildUsage(c, report.Usage)
		m.childWaits(c, report)
	}
	return nil
}

func (m *Machine) countChildUsage(c *call, total wire.Usage) {
	known := c.Child.Usage
	if total.Total() > known.Total() {
		m.spend(c.frame, wire.Usage{TokensIn: total.TokensIn - known.TokensIn, TokensOut: total.TokensOut - known.TokensOut})
		c.Child.Usage = total
	}
}

// childWaits shows a child's open tasks as the parent's own.
func (m *Machine) childWaits(c *call, report wire.ChildReport) {
	ch := c.Child
	ch.Held = ch.Held && (m.s.Suspended || report.Waiting == wire.Operator)
	ch.Paused, ch.Detail = report.Status == wire.Paused && (!ch.Held || report.Waiting != wire.Operator), report.Detail
	var open []wire.Task
	for _, task := range report.Tasks {
		task.TaskID, task.RunID, task.Child = ch.Prefix+task.TaskID, m.s.RunID, ch.RunID
		if slices.ContainsFunc(m.s.ClosedTasks, func(closed closedTask) bool { return closed.ID == task.TaskID }) {
			ch.Paused = false // the report crossed an answer on its way
			continue
		}
		open = append(open, task)
		if !hasTask(ch.Tasks, task.TaskID) {
			m.emit(taskEvent(c, task, ""))
		}
	}
	for _, task := range ch.Tasks {
		if !hasTask(open, task.TaskID) {
			m.resolve(c, task, "closed", "was closed in the child run "+ch.RunID)
		}
	}
	ch.Tasks = open
	m.touch(c.frame)
}

func hasTask(tasks []wire.Task, id string) bool {
	return slices.ContainsFunc(tasks, func(task wire.Task) bool { return task.TaskID == id })
}

func (m *Machine) forward(c *call, answer wire.TaskAnswer) {
	ch := c.Child
	ch.Tasks = slices.DeleteFunc(ch.Tasks, func(task wire.Task) bool { return task.TaskID == answer.TaskID })
	ch.Paused = false
	answer.TaskID = strings.TrimPrefix(answer.TaskID, ch.Prefix)
	m.notices = append(m.notices, Notice{RunID: ch.RunID, Signal: wire.SignalTaskAnswer, Payload: answer})
}

// closeChild ends the child's tasks and the child itself in the parent's events.
func (m *Machine) closeChild(c *call, report wire.ChildReport) {
	m.countChildUsage(c, report.Usage)
	m.childWaits(c, wire.ChildReport{})
	e := runEnding(report.Status, c.frame.def.WorkflowID, report.Outcome, report.Error)
	e.RunID, e.RunInstanceID = c.Child.RunID, c.Child.Instance
	m.emit(e)
}

func (m *Machine) childEnded(c *call, report wire.ChildReport) {
	m.wake()
	m.closeChild(c, report)
	f, name := c.frame, fmt.Sprintf("the child run %s (%s)", c.Child.RunID, c.frame.def.WorkflowID)
	switch {
	case report.Status == wire.Stopped:
		m.callFailed(c, fault(wire.CodeChildFailed, "%s was stopped", name))
	case report.Error != nil && report.Error.Code == wire.CodeBudgetExceeded:
		m.callFailed(c, fault(wire.CodeBudgetExceeded, "in %s, %s", name, report.Error.Message))
	case report.Error != nil || report.Status == wire.Failed:
		m.callFailed(c, fault(wire.CodeChildFailed, "%s failed: %v", name, report.Error))
	case m.tooLarge(len(report.Output)) != nil:
		m.callFailed(c, m.tooLarge(len(report.Output)))
	case report.Outcome == wire.OutcomeRejected:
		m.drop(c)
		m.reject(f, report.Output, fault(wire.CodeHumanTaskFailed, "a person rejected a step in %s", name))
	default:
		m.drop(c)
		m.complete(f, report.Output, routing{})
	}
}

func (m *Machine) controlChild(ch *child, command string) {
	if ch.Started {
		m.notices = append(m.notices, Notice{RunID: ch.RunID, Signal: wire.SignalControl, Payload: wire.Control{Command: command}})
	}
}

// suspend holds the run and its children, or lets them go on.
func (m *Machine) suspend(on bool) {
	if m.s.Suspended == on {
		return
	}
	m.s.Suspended = on
	command := wire.Resume
	if on {
		command = wire.Pause
	}
	for _, c := range m.liveCalls() {
		if c.Child != nil {
			c.Child.Held = c.Child.Started
			m.controlChild(c.Child, command)
		}
	}
}

func (m *Machine) cancelChild(c *call) {
	m.controlChild(c.Child, wire.Stop)
	m.closeChild(c, wire.ChildReport{Status: wire.Stopped})
}

func (m *Machine) reviveChild(c *call) {
	ch := c.Child
	ch.Reviving, ch.Checking, ch.Checks = ch.Started, ch.Started, 0
	m.announceChild(c)
	m.move(c, queued, 0)
}
