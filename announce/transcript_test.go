package announce_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/announce"
)

// TestTranscripts plays the cases in testdata. A case is made of these lines:
//
//	policy PRESET [JSON]        balanced if there is none
//	AT TYPE FIELD=VALUE...      an event; run=r:1 is short for runId=r runInstanceId=1
//	each N EVENT                N events, with # as 1 to N and AT as FIRST or FIRST+STEP
//	> AT CHANNEL TEXT           an announcement
//	> AT REASON                 a diagnostic; policy-silent counts only after a line "silences"
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		require.NoError(t, err)
		for _, c := range archive.Files {
			t.Run(filepath.Base(file)+"/"+c.Name, func(t *testing.T) {
				s := parseScript(t, string(c.Data))
				assert.Equal(t, strings.Join(s.want, "\n"), strings.Join(s.play(t), "\n"))
			})
		}
	}
}

type script struct {
	policy   announce.Policy
	events   strings.Builder
	want     []string
	silences bool
}

func policy(t testing.TB, preset, overrides string) announce.Policy {
	t.Helper()
	p, err := announce.Preset(preset)
	require.NoError(t, err)
	p, err = p.With([]byte(overrides))
	require.NoError(t, err)
	return p
}

func parseScript(t *testing.T, text string) *script {
	s := &script{policy: policy(t, "balanced", "")}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "":
		case ">":
			s.want = append(s.want, rest)
		case "silences":
			s.silences = true
		case "policy":
			preset, overrides, _ := strings.Cut(rest, " ")
			s.policy = policy(t, preset, overrides)
		case "each":
			parts := strings.SplitN(rest, " ", 3)
			first, step, _ := strings.Cut(parts[1]+"+0", "+")
			for i := range number(t, parts[0]) {
				at := number(t, first) + i*number(t, strings.TrimSuffix(step, "+0"))
				s.add(t, at, strings.ReplaceAll(parts[2], "#", strconv.Itoa(i+1)))
			}
		default:
			s.add(t, number(t, word), rest)
		}
	}
	return s
}

func number(t *testing.T, text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}

var (
	field      = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S+)`)
	identities = regexp.MustCompile(`^(run|step|response|tool|approval|interaction|parentRun|parentStep)$`)
)

func (s *script) add(t *testing.T, at int, text string) {
	eventType, fields, _ := strings.Cut(text, " ")
	e := map[string]any{"type": eventType, "at": at}
	for _, m := range field.FindAllStringSubmatch(fields, -1) {
		switch name, value := m[1], m[2]; {
		case identities.MatchString(name):
			e[name+"Id"], e[name+"InstanceId"], _ = strings.Cut(value, ":")
		case name == "next":
			family, _, _ := strings.Cut(eventType, ".")
			e["next"+strings.ToUpper(family[:1])+family[1:]+"InstanceId"] = value
		case json.Valid([]byte(value)):
			e[name] = json.RawMessage(value)
		default:
			e[name] = value
		}
	}
	require.NoError(t, json.NewEncoder(&s.events).Encode(e))
}

func (s *script) play(t *testing.T) (got []string) {
	require.NoError(t, announce.Transcribe(strings.NewReader(s.events.String()), s.policy, func(o announce.Output) {
		if o.Reason != announce.PolicySilent || s.silences {
			got = append(got, show(o))
		}
	}))
	return got
}

func show(o announce.Output) string {
	if o.Kind == announce.KindDiagnostic {
		return fmt.Sprintf("%d %s", o.At, o.Reason)
	}
	return fmt.Sprintf("%d %s %s", o.At, o.Channel, o.Text)
}
