// The day of examples/embed, from Go: go run . ../embed/site.toml
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

var nodeNames = []string{"gpu-a", "gpu-b", "gpu-c"}

func at(hour, minute int) time.Time { return time.Date(2027, 1, 4, hour, minute, 0, 0, time.UTC) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A real host would sleep until the wake-up or an event, and then launch and signal.
func runUntil(s Scheduler, end time.Time) {
	for now := must(s.NextWakeup()); now.Before(end); now = must(s.NextWakeup()) {
		for _, order := range must(s.Decide(now)) {
			what := order.Job + " on"
			for _, part := range order.Slices {
				what += " " + nodeNames[part.Node]
			}
			switch {
			case order.Action == Start:
				fmt.Printf("-> #%d start %s\n", order.Sequence, what)
			case order.Action == Preempt && order.ForJob != "":
				fmt.Printf("-> #%d stop %s for %s\n", order.Sequence, what, order.ForJob)
			case order.Action == Preempt:
				fmt.Printf("-> #%d stop %s for %s\n", order.Sequence, what, order.Cause)
			}
		}
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run . ../embed/site.toml")
	}
	s := must(Open(os.Args[1]))
	pretrain := Job{"pretrain", "language", 16, 192, 4 * time.Hour}
	check(s.Adopt(at(9, 0), pretrain, at(6, 0), []Slice{{0, 0xff}, {1, 0xff}}))
	check(s.Submit(at(9, 0), Job{"detector", "vision", 4, 90, 2 * time.Hour}))
	runUntil(s, at(10, 2))
	check(s.Released(at(10, 2), "pretrain", 1, Preempted))
	runUntil(s, at(10, 3))

	saved := must(s.Snapshot())
	s.Close()
	s = must(Open(os.Args[1]))
	defer s.Close()
	check(s.Load(saved))
	var repeat *Error
	if errors.As(s.Released(at(10, 3), "pretrain", 1, Preempted), &repeat) && repeat.Code == Stale {
		fmt.Println("ignored:", repeat)
	}
	check(s.Submit(at(10, 3), Job{"labels", "vision", 1, 90, 10 * time.Minute}))
	check(s.Submit(at(10, 3), Job{"tracker", "vision", 1, 24, 10 * time.Minute}))
	runUntil(s, at(10, 10))
	check(s.Released(at(10, 10), "labels", 1, Completed))
	runUntil(s, at(10, 20))
	check(s.Released(at(10, 20), "tracker", 1, Completed))
	runUntil(s, at(11, 0))

	check(s.AddNode(at(11, 0), "gpu-c", "H100", 8, 96))
	check(s.Drain(at(11, 0), 0))
	runUntil(s, at(12, 4))
	check(s.Released(at(12, 4), "detector", 1, Preempted))
	check(s.RemoveNode(at(12, 4), 0))
	runUntil(s, at(13, 0))
}
