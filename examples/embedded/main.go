// Embedded runs Troupe inside a program's own worker, and offers graphs a Go function as a tool.
// It needs a Temporal server, such as "troupe dev", at localhost:7233 or TEMPORAL_ADDRESS.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/troupe-run/troupe"
	"github.com/troupe-run/troupe/engine"
	"github.com/troupe-run/troupe/wire"
)

const taskQueue = "shop"

const graph = `{"name": "stock", "steps": [
  {"id": "count", "type": "mcp_call", "server": "shop", "tool_name": "stock", "tool_args": {"product": "{{input.product}}"}},
  {"id": "say", "type": "lua_script", "depends_on": ["count"],
   "script": "return {text = 'The ' .. input.product .. ' has ' .. steps.count.result.units .. ' in stock.'}"}
]}`

type query struct {
	Product string `json:"product" jsonschema:"the product's name"`
}

type stock struct {
	Units int `json:"units"`
}

func countStock(_ context.Context, q query) (stock, error) {
	units, ok := map[string]int{"kettle": 3, "teapot": 0}[q.Product]
	if !ok {
		return stock{}, fmt.Errorf("we do not sell %q", q.Product)
	}
	return stock{Units: units}, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	options := envconfig.MustLoadDefaultClientOptions()
	options.Logger = sdklog.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	c, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer c.Close()

	tool := engine.NewTool("shop.stock", "Counts a product's units in stock.", countStock)
	tool.ReadOnly = true // so a call whose outcome is lost is repeated without asking anyone

	w := worker.New(c, taskQueue, engine.WorkerOptions())
	e, err := engine.Register(w, c, engine.Options{Tools: []engine.Tool{tool}})
	if err != nil {
		return err
	}
	defer e.Close()
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	return ask(ctx, troupe.NewClient(c, troupe.Options{TaskQueue: taskQueue}))
}

func ask(ctx context.Context, runs *troupe.Client) error {
	run, err := runs.Start(ctx, "", wire.Start{Graph: []byte(graph), TriggerPayload: []byte(`{"product": "kettle"}`)})
	if err != nil {
		return err
	}
	status, err := run.Wait(ctx)
	if err != nil {
		return err
	}
	if status.Error != nil {
		return status.Error
	}
	var output struct{ Text string }
	if err := json.Unmarshal(status.Output, &output); err != nil {
		return err
	}
	fmt.Println(output.Text)
	return nil
}
