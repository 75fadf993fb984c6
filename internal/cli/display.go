package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/troupe-run/troupe"
	"github.com/troupe-run/troupe/internal/view"
)

// display is what a command shows of a run's events.
type display struct {
	// quiet keeps to what matters in a conversation.
	quiet bool
	// hideReplies leaves the replies to the command.
	hideReplies bool
}

// addFlags adds the flags with which a person chooses the display.
func (d *display) addFlags(*cobra.Command) {}

// renderers returns what shows the events that follow the seq after.
func (d *display) renderers(_ context.Context, s *session, _ *troupe.Run, _ int64) ([]view.Renderer, error) {
	options := viewOptions(s.stderr)
	options.Quiet = d.quiet
	renderers := []view.Renderer{view.NewProgress(s.stderr, options)}
	if !s.json && !d.hideReplies {
		renderers = append(renderers, view.NewReplies(s.stdout, viewOptions(s.stdout)))
	}
	return renderers, nil
}
