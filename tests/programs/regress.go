// Built twice: with -ldflags=-X=main.slower=yes, parse does three times the work.
package main

import (
	"os"
	"strconv"
)

var slower string

//go:noinline
func parse(state uint64, steps int) uint64 {
	if slower != "" {
		steps *= 3
	}
	for i := 0; i < steps; i++ {
		state = state*31 + state>>7
	}
	return state
}

//go:noinline
func render(state uint64, steps int) uint64 {
	for i := 0; i < 2*steps; i++ {
		state = state*33 + state>>5
	}
	return state
}

func main() {
	steps, _ := strconv.Atoi(os.Args[1])
	state := uint64(1)
	for round := 0; round < 20; round++ {
		state = render(parse(state, steps), steps)
	}
	println(state)
}
