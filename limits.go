package millrun

import (
	"time"

	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/shape"
)

// Limits on what a run is given, in bytes.
const (
	MaxTicket = 256 << 10
	MaxPrompt = 8 << 20
	MaxGraph  = 8 << 20
	MaxSchema = shape.MaxSchema
)

// Limits bound a whole run. A zero field leaves the configured or default limit.
type Limits struct {
	// Attempts is how often the developer may try; 3 by default.
	Attempts int
	// Timeout is for the time spent working, not waiting; 4 hours by default.
	Timeout time.Duration
	// Idle is the longest that an agent may be silent; 10 minutes by default,
	// and three times as long while one of its tools runs.
	Idle time.Duration
	// CheckTimeout is for each check and set-up command; 30 minutes by default.
	CheckTimeout time.Duration
	Turns        int
	// Tokens counts input, cached or not, plus output.
	Tokens  int64
	CostUSD float64
}

func (l Limits) layer() config.Limits {
	return config.Limits{
		Attempts: l.Attempts, Turns: l.Turns, Tokens: l.Tokens, CostUSD: l.CostUSD,
		Timeout: config.DurationOf(l.Timeout), Idle: config.DurationOf(l.Idle), CheckTimeout: config.DurationOf(l.CheckTimeout),
	}
}
