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

func TestAQueryThatCostsAReplayIsAskedOnlyAFewTimes(t *testing.T) {
	for want, answer := range map[int]error{
		1: serviceerror.NewQueryFailed("unknown queryType"),
		3: serviceerror.NewDeadlineExceeded("late"),
		4: serviceerror.NewQueryFailed("[TMPRL1100] invalid state transition"),
	} {
		asked := 0
		require.Error(t, NewClient(nil, Options{}).Run("r").patiently(t.Context(), func(context.Context) error {
			asked++
			return answer
		}))
		require.Equal(t, want, asked, answer)
	}
}
