package opencode

import (
	"sync/atomic"

	"github.com/millrun/millrun/agent"
)

type logWatcher struct {
	req      *agent.Request
	host     *agent.Host
	failures atomic.Int32
}
