package troupe

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
)

func TestAQueryThatTimesOutEarlyIsAskedAgain(t *testing.T) {
	answers := []error{serviceerror.NewDeadlineExceeded("late"), context.DeadlineExceeded, nil}
	err := NewClient(nil, Options{}).Run("r").patiently(t.Context(), func(context.Context) error {
		answer := answers[0]
		answers = answers[1:]
		return answer
	})
	require.NoError(t, err)
	require.Empty(t, answers)
}
