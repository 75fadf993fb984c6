package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A screen writes lines that stay, above a footer that is redrawn in place.
type screen struct {
	w      io.Writer
	footer []string
	// shared is the replies that write to the same terminal, if any do.
	shared *replies
}

// print writes a line above the footer.
func (s *screen) print(line string) {
	if s.shared != nil {
		s.shared.endLine()
	}
	s.draw(line+"\n", s.footer)
}

// show replaces the footer. Its lines must fit the terminal, for one that
// wraps would not be erased.
func (s *screen) show(footer []string) {
	if !slices.Equal(footer, s.footer) && (s.shared == nil || !s.shared.midLine) {
		s.draw("", footer)
	}
}

// draw makes one write, so that the terminal does not flicker.
func (s *screen) draw(above string, footer []string) {
	var b strings.Builder
	if n := len(s.footer); n > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA\x1b[J", n)
	}
	b.WriteString(above)
	for _, line := range footer {
		b.WriteString(line + "\n")
	}
	s.footer = footer
	_, _ = io.WriteString(s.w, b.String())
}
