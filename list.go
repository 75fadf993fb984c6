package troupe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/troupe-run/troupe/wire"
)

// Filter chooses runs. An empty field matches all.
type Filter struct {
	Status wire.RunStatus
	// Graph is a graph's name.
	Graph string
	Limit int
}

// List returns runs, the open ones first and then the latest. It needs no
// worker. Temporal's lists may lag a moment behind the runs.
func (c *Client) List(ctx context.Context, f Filter) ([]wire.Summary, error) {
	query := fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", wire.WorkflowType)
	if f.Status == wire.Running || f.Status == wire.Paused {
		query += " AND ExecutionStatus = 'Running'"
	}
	runs := []wire.Summary{}
	seen := map[string]bool{} // a retried run's earlier attempts come later in the list
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 500}
	for {
		page, err := c.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing runs: %w", err)
		}
		for _, info := range page.GetExecutions() {
			run := summarise(info)
			if !seen[run.RunID] && (f.Status == "" || f.Status == run.Status) && (f.Graph == "" || f.Graph == run.Graph) {
				runs = append(runs, run)
			}
			if seen[run.RunID] = true; f.Limit > 0 && len(runs) == f.Limit {
				return runs, nil
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return runs, nil
		}
	}
}

func summarise(info *workflowpb.WorkflowExecutionInfo) wire.Summary {
	var run wire.Summary
	_ = json.Unmarshal(info.GetMemo().GetFields()[wire.MemoKey].GetData(), &run) // a run that no worker has seen has no memo
	run.RunID = info.GetExecution().GetWorkflowId()
	run.StartedAt = cmp.Or(run.StartedAt, info.GetStartTime().AsTime().UnixMilli())
	switch info.GetStatus() {
	case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
		run.Status = cmp.Or(run.Status, wire.Running)
		return run
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		run.Status = wire.Completed
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		run.Status = wire.Stopped
	default:
		run.Status = wire.Failed
	}
	run.Waiting, run.Tasks, run.EndedAt = "", 0, info.GetCloseTime().AsTime().UnixMilli()
	return run
}

// Tasks returns the open tasks of all runs, oldest first. A child's task is listed once, under the child.
func (c *Client) Tasks(ctx context.Context) ([]wire.Task, error) {
	tasks := []wire.Task{}
	seen := map[string]bool{}
	for _, status := range []wire.RunStatus{wire.Running, wire.Paused} {
		runs, err := c.List(ctx, Filter{Status: status})
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if run.Tasks == 0 || seen[run.RunID] {
				continue
			}
			seen[run.RunID] = true
			whole, err := c.Run(run.RunID).FullStatus(ctx)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
			if err == nil {
				tasks = append(tasks, slices.DeleteFunc(whole.Tasks, func(task wire.Task) bool { return task.Child != "" })...)
			}
		}
	}
	slices.SortStableFunc(tasks, func(a, b wire.Task) int { return cmp.Compare(a.OpenedAt, b.OpenedAt) })
	return tasks, nil
}
