package main

// The calls of allot.h that this host needs, in Go's terms. Others follow the same pattern.

// #cgo pkg-config: allot
// #include <allot.h>
// #include <stdlib.h>
import "C"

import (
	"strings"
	"time"
	"unsafe"
)

// Error is a call that was turned down, and has changed nothing.
type Error struct {
	Code    int
	Message string
}

func (e *Error) Error() string { return e.Message }

const (
	Stale     = C.ALLOT_STALE
	Completed = C.ALLOT_COMPLETED
	Preempted = C.ALLOT_PREEMPTED
	Start     = C.ALLOT_START
	Preempt   = C.ALLOT_PREEMPT
)

type Job struct {
	ID, Account string
	GPUs        int
	CPUs        float64
	MinRuntime  time.Duration
}

// Slice is GPUs of one node: bit i is its GPU i.
type Slice struct {
	Node int
	GPUs uint64
}

type Decision struct {
	Sequence           uint64
	Action, Attempt    int
	Job, Cause, ForJob string
	Slices             []Slice
}

// Scheduler is for one goroutine at a time, on whichever thread.
type Scheduler struct{ c *C.allot_scheduler }

func goError(from *C.allot_error) error {
	if from == nil {
		return nil
	}
	defer C.allot_free(unsafe.Pointer(from))
	return &Error{int(from.code), C.GoString(from.message)}
}

// memory is C's, for one call: cgo lets no struct that it passes point to Go's own.
type memory []unsafe.Pointer

// text leaves out what is empty. A NUL would cut it short, so it becomes a byte that allot refuses.
func (m *memory) text(from string) *C.char {
	if from == "" {
		return nil
	}
	*m = append(*m, unsafe.Pointer(C.CString(strings.ReplaceAll(from, "\x00", "\xff"))))
	return (*C.char)((*m)[len(*m)-1])
}

func copied[T any](m *memory, values ...T) *T {
	*m = append(*m, C.calloc(C.size_t(len(values)), C.size_t(unsafe.Sizeof(values[0]))))
	first := (*T)((*m)[len(*m)-1])
	copy(unsafe.Slice(first, len(values)), values)
	return first
}

func (m *memory) free() {
	for _, next := range *m {
		C.free(next)
	}
}

func (m *memory) job(from Job) *C.allot_job {
	return &C.allot_job{size: C.sizeof_allot_job, id: m.text(from.ID), account: m.text(from.Account),
		gpus: C.int32_t(from.GPUs), cpus: C.double(from.CPUs),
		min_runtime: C.int64_t(from.MinRuntime.Milliseconds())}
}

func ms(at time.Time) C.int64_t { return C.int64_t(at.UnixMilli()) }

func Open(path string) (Scheduler, error) {
	var m memory
	defer m.free()
	var made *C.allot_scheduler
	err := goError(C.allot_open(&C.allot_config{size: C.sizeof_allot_config, path: m.text(path)}, &made))
	return Scheduler{made}, err
}

func (s Scheduler) Close() { C.allot_close(s.c) }

func (s Scheduler) Submit(now time.Time, job Job) error {
	var m memory
	defer m.free()
	return goError(C.allot_submit(s.c, ms(now), m.job(job)))
}

// Adopt takes on a job whose first run is already going.
func (s Scheduler) Adopt(now time.Time, job Job, started time.Time, on []Slice) error {
	var m memory
	defer m.free()
	var slices []C.allot_slice
	for _, part := range on {
		slices = append(slices, C.allot_slice{node: C.uint32_t(part.Node), gpus: C.uint64_t(part.GPUs)})
	}
	run := C.allot_found_run{size: C.sizeof_allot_found_run, slices: copied(&m, slices...),
		slice_count: C.size_t(len(slices)), started: ms(started)}
	past := C.allot_past{size: C.sizeof_allot_past, since: ms(started), attempts: 1, run: copied(&m, run)}
	return goError(C.allot_adopt(s.c, ms(now), m.job(job), &past))
}

func (s Scheduler) Released(now time.Time, job string, attempt, outcome int) error {
	var m memory
	defer m.free()
	return goError(C.allot_released(s.c, ms(now), m.text(job), C.uint32_t(attempt), C.uint32_t(outcome)))
}

func (s Scheduler) AddNode(now time.Time, name, model string, gpus int, cpus float64) error {
	var m memory
	defer m.free()
	node := C.allot_node{size: C.sizeof_allot_node, name: m.text(name), model: m.text(model),
		gpus: C.int32_t(gpus), cpus: C.double(cpus)}
	return goError(C.allot_add_node(s.c, ms(now), &node, nil))
}

func (s Scheduler) Drain(now time.Time, node int) error {
	return goError(C.allot_drain(s.c, ms(now), C.uint32_t(node), C.ALLOT_ALL_GPUS))
}

func (s Scheduler) RemoveNode(now time.Time, node int) error {
	return goError(C.allot_remove_node(s.c, ms(now), C.uint32_t(node)))
}

// NextWakeup is millions of years off if nothing is due.
func (s Scheduler) NextWakeup() (time.Time, error) {
	var next C.int64_t
	err := goError(C.allot_next_wakeup(s.c, &next))
	return time.UnixMilli(int64(next)), err
}

func (s Scheduler) Decide(now time.Time) (all []Decision, err error) {
	var next *C.allot_decision
	err = goError(C.allot_decide(s.c, ms(now), &next))
	for ; next != nil; next = next.next {
		made := Decision{Sequence: uint64(next.sequence), Action: int(next.action), Attempt: int(next.attempt),
			Job: C.GoString(next.job), Cause: C.GoString(next.cause), ForJob: C.GoString(next.for_job)}
		for _, part := range unsafe.Slice(next.slices, next.slice_count) {
			made.Slices = append(made.Slices, Slice{int(part.node), uint64(part.gpus)})
		}
		all = append(all, made)
	}
	return all, err
}

func (s Scheduler) Snapshot() ([]byte, error) {
	var bytes unsafe.Pointer
	var length C.size_t
	err := goError(C.allot_snapshot(s.c, &bytes, &length))
	defer C.allot_free(bytes)
	return C.GoBytes(bytes, C.int(length)), err
}

func (s Scheduler) Load(saved []byte) error {
	bytes := C.CBytes(saved)
	defer C.free(bytes)
	return goError(C.allot_load(s.c, bytes, C.size_t(len(saved))))
}
