package model

import (
	"strings"
	"unicode"
)

const fence = "```"

// Prose passes on the pieces of a reply that a person should see as they come.
// It drops a leading think block, and everything of a reply that looks like
// JSON for the engine, bare or in a code fence.
type Prose struct {
	// Emit gets each piece.
	Emit func(string)

	held  string
	state proseState
	// closing is the tag that ends the open think block.
	closing string
}

type proseState int

const (
	undecided proseState = iota
	thinking
	flowing
	withheld
)

// Write takes the next piece of the reply.
func (p *Prose) Write(piece string) {
	switch p.state {
	case flowing:
		p.Emit(piece)
	case undecided:
		p.held = strings.TrimLeftFunc(p.held+piece, unicode.IsSpace)
		p.decide()
	case thinking:
		text := p.held + piece
		_, rest, closed := strings.Cut(text, p.closing)
		if !closed {
			p.held = text[max(0, len(text)-len(p.closing)):]
			return
		}
		p.held, p.state = "", undecided
		p.Write(rest)
	}
}

func (p *Prose) decide() {
	for _, tag := range []string{"<think>", "<thinking>"} {
		if rest, ok := strings.CutPrefix(p.held, tag); ok {
			p.held, p.state, p.closing = "", thinking, "</"+tag[1:]
			p.Write(rest)
			return
		}
		if strings.HasPrefix(tag, p.held) {
			return
		}
	}
	start := p.held
	if rest, fenced := strings.CutPrefix(start, fence); fenced {
		start = strings.TrimLeftFunc(strings.TrimLeftFunc(rest, unicode.IsLetter), unicode.IsSpace)
	}
	switch {
	case start == "" || strings.HasPrefix(fence, p.held):
	case start[0] == '{':
		p.held, p.state = "", withheld
	default:
		p.state = flowing
		p.Emit(p.held)
	}
}
