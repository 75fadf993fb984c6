package announce_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupe-run/troupe/announce"
)

func TestOverridesMergeFieldByField(t *testing.T) {
	want := policy(t, "verbose", "")
	want.Workflows.Steps, want.MinimumGapMs, want.Tools.AnnounceStart = "silent", 0, false
	assert.Equal(t, want, policy(t, "verbose", `{"workflows": {"steps": "silent"}, "minimumGapMs": 0, "tools": {"announceStart": false}}`))
}

func TestABadPolicyNamesTheFieldAndTheChoices(t *testing.T) {
	for overrides, want := range map[string]string{
		`{"workflows": {"step": "all"}}`:  `policy.workflows has no field "step"; its fields are runs, steps,`,
		`{"workflows": {"steps": "any"}}`: `policy.workflows.steps must be one of silent, long-running, all, not "any"`,
		`{"announceRetry": "true"}`:       `policy.announceRetry must be true or false, not "true"`,
		`{"minimumGapMs": 1.5}`:           `policy.minimumGapMs must be a whole number, not 1.5`,
		`{"maxQueueSize": 0}`:             `policy.maxQueueSize must be from 1 to 100000, not 0`,
		`{"text": "silent"}`:              `policy.text must be an object, not "silent"`,
		`{workflows}`:                     `policy is not JSON`,
	} {
		_, err := policy(t, "", "").With([]byte(overrides))
		assert.ErrorContains(t, err, want)
	}
	_, err := announce.Preset("loud")
	assert.EqualError(t, err, `unknown preset "loud"; use minimal, balanced or verbose`)
}

func TestResolveLetsLaterLayersAndTheNamedPresetWin(t *testing.T) {
	configured, flag := []byte(`{"preset": "minimal", "minimumGapMs": 1, "maxQueueSize": 2}`), []byte(`{"maxQueueSize": 3}`)
	for named, want := range map[string]string{"": "minimal", "verbose": "verbose"} {
		got, err := announce.Resolve(named, configured, nil, flag)
		assert.NoError(t, err)
		assert.Equal(t, policy(t, want, `{"minimumGapMs": 1, "maxQueueSize": 3}`), got)
	}
	_, err := announce.Resolve("", []byte(`{"preset": 1}`))
	assert.EqualError(t, err, "policy.preset must be a string, not 1")
}
