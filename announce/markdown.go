package announce

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// markLine is a line of marks alone: a fence, a rule, or the rule under a table's head.
	markLine  = regexp.MustCompile("^\\s*(?:(?:```|~~~)[\\w+#`~-]*|[-*_=|: ]{3,})\\s*$")
	lineStart = regexp.MustCompile(`^\s*(?:>\s*)*(?:#{1,6}\s+|[-*+]\s+(?:\[[ xX]\]\s+)?)?`)
	numbered  = regexp.MustCompile(`^(\d{1,3})[.)]\s+(\S)`)
	link      = regexp.MustCompile(`!?\[([^\]]*)\]\([^)]*\)|<(https?://[^>\s]+)>`)
)

// withoutMarks takes out the Markdown that a screen reader would spell. It
// works on any part of a document, so a mark need not have its partner.
func withoutMarks(markdown string) string {
	var b strings.Builder
	for line := range strings.Lines(markdown) {
		if first, _ := utf8.DecodeRuneInString(line); !unicode.IsLetter(first) {
			line = withoutLineMarks(line)
		}
		if strings.ContainsAny(line, "[<") {
			line = link.ReplaceAllString(line, "$1$2")
		}
		writeWithoutEmphasis(&b, line)
	}
	return b.String()
}

func withoutLineMarks(line string) string {
	if markLine.MatchString(line) {
		return "\n"
	}
	line = numbered.ReplaceAllString(line[len(lineStart.FindString(line)):], "$1: $2")
	if row, ok := strings.CutPrefix(line, "|"); ok {
		cells := strings.Split(strings.TrimSuffix(strings.TrimSpace(row), "|"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		return strings.Join(cells, ", ") + "\n"
	}
	return line
}

// writeWithoutEmphasis keeps the marks that are not emphasis: those of
// snake_case, 2*3, 2 * 3 and ~5, and those escaped or in code.
func writeWithoutEmphasis(b *strings.Builder, line string) {
	inCode := false
	for at := 0; ; {
		i := strings.IndexAny(line[at:], "*_~`\\")
		if i < 0 {
			b.WriteString(line[at:])
			return
		}
		b.WriteString(line[at : at+i])
		start, mark := at+i, line[at+i]
		at = len(line) - len(strings.TrimLeft(line[start:], string(mark)))
		switch {
		case mark == '`':
			inCode = !inCode
		case !inCode && mark == '\\' && at < len(line) && strings.IndexByte("*_~`#[]|", line[at]) >= 0:
			b.WriteByte(line[at])
			at++
		case inCode, !isEmphasis(line[:start], line[start:at], line[at:]):
			b.WriteString(line[start:at])
		}
	}
}

func isEmphasis(before, marks, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	inWord := func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
	switch {
	case marks[0] == '\\', marks == "~", left == ' ' && right == ' ':
		return false
	case inWord(left) && inWord(right):
		return marks == "**" && !unicode.IsDigit(right)
	}
	return true
}
