//go:build linux

package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"
)

// timed is how many milliseconds fn takes.
func timed(fn func()) float64 {
	began := time.Now()
	fn()
	return time.Since(began).Seconds() * 1000
}

func percentile(samples []float64, p float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(p/100*float64(len(sorted))))-1]
}

func median(samples []float64) float64 { return percentile(samples, 50) }

func mean(samples []float64) (sum float64) {
	for _, s := range samples {
		sum += s
	}
	return sum / float64(len(samples))
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func figure(name string, value float64, unit string) {
	fmt.Printf("%-66s %9.2f %s\n", name, value, unit)
}

func (l *lab) target(name string, value, most float64, unit string) {
	verdict := "met"
	if value > most {
		verdict, l.missed = "MISSED", true
	}
	figure(name, value, fmt.Sprintf("%-2s (at most %g: %s)", unit, most, verdict))
}
