package record

import "time"

// StoreHealth is what an examination of the whole store found.
type StoreHealth struct {
	Path string `json:"path"`
	// Format is the version of the store's schema.
	Format int   `json:"format"`
	Bytes  int64 `json:"bytes"`
	// Runs counts the runs by their stored status.
	Runs   map[Status]int `json:"runs"`
	Damage []Damage       `json:"damage"`
}

// Part is a piece of the store that can be damaged on its own.
type Part string

// From the widest damage to the narrowest.
const (
	PartFile    Part = "file"
	PartRecord  Part = "record"
	PartSteps   Part = "steps"
	PartSummary Part = "summary"
	PartLog     Part = "log"
)

// Damage is one fault in the store, and what a repair does about it.
type Damage struct {
	// Run is empty for damage to the file itself.
	Run     string `json:"run,omitempty"`
	Part    Part   `json:"part"`
	Problem string `json:"problem"`
	Repair  string `json:"repair"`
}

// Owner is the process that drives a run, or last did and died.
type Owner struct {
	Run string `json:"run"`
	// Process names its id and its host.
	Process string `json:"process"`
	// Epoch rises each time that the run changes hands.
	Epoch int64 `json:"epoch"`
	Alive bool  `json:"alive"`
}

// Worker is a process that works a cluster's queue.
type Worker struct {
	ID      string `json:"id"`
	Host    string `json:"host"`
	PID     int    `json:"pid"`
	Version string `json:"version"`
	// FlowVersion is the format of the runs that it takes.
	FlowVersion int `json:"flowVersion"`
	// Agents are those that it had when it started.
	Agents      []string  `json:"agents"`
	Labels      []string  `json:"labels"`
	Concurrency int       `json:"concurrency"`
	StartedAt   time.Time `json:"startedAt"`
	// State is working, draining or, for one that has not been heard from, lost.
	State  string    `json:"state"`
	SeenAt time.Time `json:"seenAt"`
	// Runs are those that it holds.
	Runs []string `json:"runs"`
}
