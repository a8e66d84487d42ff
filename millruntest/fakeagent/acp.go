package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
)

// replayACP plays a recording of an ACP agent: for each request, all that was
// printed up to the next reply. It exits at the end of its input, or of a
// recording that does not end with a reply.
func (a *agent) replayACP(path string) {
	recording := bufio.NewReader(must(os.Open(path)))
	input := io.Reader(os.Stdin)
	if received := os.Getenv("FAKE_RECEIVED"); received != "" {
		input = io.TeeReader(input, must(os.Create(received)))
	}
	for requests := json.NewDecoder(input); ; a.flush() {
		var request struct{ Method string }
		if requests.Decode(&request) != nil {
			a.exit()
		}
		for answered := request.Method == ""; !answered; {
			line, err := recording.ReadBytes('\n')
			must(a.out.Write(line))
			if err != nil {
				a.exit()
			}
			answered = bytes.Contains(line, []byte(`"id":`)) && !bytes.Contains(line, []byte(`"method":`))
		}
	}
}
