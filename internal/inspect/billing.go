package inspect

import (
	"fmt"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/record"
)

// BillingNotice returns one line if a key variable would make the named agent
// pass over a subscription that it is logged in to, and otherwise "". It reads
// only the environment and files.
func BillingNotice(agents *roster.Roster, name string) string {
	adapter, req, err := agents.Request("", record.Role{Agent: name})
	if prober, ok := adapter.(agent.Prober); ok && err == nil {
		return notice(name, prober.Survey(req).Billing)
	}
	return ""
}

func notice(name string, billing agent.Billing) string {
	if len(billing.Overriding) == 0 {
		return ""
	}
	return fmt.Sprintf(`%s will bill the key in %s, not your subscription; to use the subscription, put unset_env = ["%s"] under [agents.%s] in your user file`,
		name, billing.Overriding[0], strings.Join(billing.Overriding, `", "`), name)
}
