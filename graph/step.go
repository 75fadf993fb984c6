package graph

import (
	"cmp"
	"slices"
)

// Label is the step's name as people see it.
func (s *Step) Label() string { return cmp.Or(s.Name, s.ID) }

// Accepts reports whether the step's allowlist admits sender, a step's id or "human".
func (s *Step) Accepts(sender string) bool {
	return len(s.InputAllowlist) == 0 || s.Names(sender)
}

// Names reports whether the step's allowlist lists sender.
func (s *Step) Names(sender string) bool { return slices.Contains(s.InputAllowlist, sender) }

// JoinsAny reports whether one dependency is enough for the step.
func (s *Step) JoinsAny() bool { return s.Join == "any" }

// Disabled reports whether the step says enabled: false.
func (s *Step) Disabled() bool { return s.Enabled != nil && !*s.Enabled }

// Body returns a loop's steps as they are listed, and nil for any other step.
func (s *Step) Body() []*Step {
	if s.Type == While {
		return s.WhileBody
	}
	return s.ForEachBody
}

// OrderedBody returns a loop's steps in the order in which they run: by
// depends_on, and then as listed. Steps in a cycle are left out.
func (s *Step) OrderedBody() []*Step {
	left := slices.Clone(s.Body())
	unplaced := make(map[string]bool, len(left))
	for _, step := range left {
		unplaced[step.ID] = true
	}
	ordered := make([]*Step, 0, len(left))
	for {
		next := slices.IndexFunc(left, func(step *Step) bool {
			return !slices.ContainsFunc(step.DependsOn, func(id string) bool { return unplaced[id] })
		})
		if next < 0 {
			return ordered
		}
		ordered = append(ordered, left[next])
		delete(unplaced, left[next].ID)
		left = slices.Delete(left, next, next+1)
	}
}

// IsEpisode reports whether any step is gated, which makes a run an episode.
func (g *Graph) IsEpisode() bool {
	return slices.ContainsFunc(g.Steps, func(s *Step) bool { return s.Gated })
}
