package acp

import (
	"encoding/json"
	"encoding/json/jsontext"
	"io"
	"strconv"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/millrun/millrun/agent"
)

// maxUnread is how many of our messages an agent may leave unread.
const maxUnread = 1024

// message is a JSON-RPC request, notification or reply.
//
// The SDK gives us the messages that we send, but not the connection: its own
// gives up on a long line or a slow consumer, where [agent.Host.Stream] holds
// the agent back instead.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  *rpcError      `json:"error"`
}

type rpcError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data"`
}

// outbox is the agent's standard input. Sending never blocks, so an agent that
// writes without reading cannot stop us from reading.
type outbox struct {
	queue  chan []byte
	rest   []byte // Only Read touches it.
	closed bool
	lastID int
}

func (o *outbox) Read(p []byte) (int, error) {
	if len(o.rest) == 0 {
		var open bool
		if o.rest, open = <-o.queue; !open {
			return 0, io.EOF
		}
	}
	n := copy(p, o.rest)
	o.rest = o.rest[n:]
	return n, nil
}

func (o *outbox) close() {
	if !o.closed {
		o.closed = true
		close(o.queue)
	}
}

// awaits reports whether id is that of the one request in flight.
func (o *outbox) awaits(id jsontext.Value) bool {
	return !o.closed && string(id) == strconv.Itoa(o.lastID)
}

func request[T any](o *outbox, method string, params T) error {
	o.lastID++
	return send(o, `"id":`+strconv.Itoa(o.lastID)+`,"method":"`+method+`","params":`, params)
}

func (o *outbox) reply(id jsontext.Value, outcome sdk.RequestPermissionOutcome) error {
	return send(o, `"id":`+string(id)+`,"result":`, sdk.RequestPermissionResponse{Outcome: outcome})
}

func (o *outbox) refuse(call *message) error {
	return send(o, `"id":`+string(call.ID)+`,"error":`, sdk.NewMethodNotFound(call.Method))
}

func send[T any](o *outbox, head string, body T) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return agent.Errorf(agent.InvalidRequest, "cannot put the request in the agent's terms: %v", err)
	}
	if o.closed {
		return nil
	}
	select {
	case o.queue <- append(append([]byte(`{"jsonrpc":"2.0",`+head), encoded...), "}\n"...):
		return nil
	default:
		return agent.Errorf(agent.ExecutionFailed, "the agent keeps asking without reading the answers")
	}
}
