package telemetry

import (
	"context"
	"sync/atomic"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/troupe-run/troupe/wire"
)

// Calls is a worker interceptor that counts and logs what became of each call.
// Activities return faults as data, so Temporal's own metrics see only successes.
type Calls struct {
	interceptor.WorkerInterceptorBase
	open atomic.Int64
}

// InFlight is the number of ordinary activities that are running.
func (c *Calls) InFlight() int64 { return c.open.Load() }

// InterceptActivity implements interceptor.WorkerInterceptor.
func (c *Calls) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &call{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, open: &c.open}
}

type call struct {
	interceptor.ActivityInboundInterceptorBase
	open *atomic.Int64
}

func (c *call) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if !activity.GetInfo(ctx).IsLocalActivity {
		c.open.Add(1)
		defer c.open.Add(-1)
	}
	result, err := c.Next.ExecuteActivity(ctx, in)
	if err == nil {
		record(ctx, result)
	}
	return result, err
}

func record(ctx context.Context, result any) {
	if r, ok := as[wire.ModelResult](result); ok {
		count(ctx, "model", r.Fault)
		add(ctx, "troupe_tokens", r.Usage.TokensIn, map[string]string{"direction": "in"})
		add(ctx, "troupe_tokens", r.Usage.TokensOut, map[string]string{"direction": "out"})
	} else if r, ok := as[wire.ToolResult](result); ok && !r.NeedsApproval && !r.Unsafe {
		if r.Fault == nil && r.Error != "" {
			// The tool's words may be a customer's data, which does not belong in a log.
			r.Fault = &wire.Fault{Code: wire.CodeToolFailed, Message: "the tool answered with an error"}
		}
		count(ctx, "tool", r.Fault)
	} else if r, ok := as[wire.LuaResult](result); ok && !r.Deferred {
		count(ctx, "script", r.Fault)
	}
}

func as[T any](result any) (v T, ok bool) {
	if p, ok := result.(*T); ok && p != nil {
		return *p, true
	}
	v, ok = result.(T)
	return v, ok
}

func count(ctx context.Context, kind string, fault *wire.Fault) {
	outcome := "ok"
	if fault != nil {
		outcome = fault.Code
		activity.GetLogger(ctx).Warn("call failed", "kind", kind, "code", fault.Code, "passing", fault.Passing, "cause", fault.Message)
	}
	add(ctx, "troupe_calls", 1, map[string]string{"kind": kind, "outcome": outcome})
}

func add(ctx context.Context, name string, n int64, tags map[string]string) {
	activity.GetMetricsHandler(ctx).WithTags(tags).Counter(name).Inc(max(n, 0))
}
