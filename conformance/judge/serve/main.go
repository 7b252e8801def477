// Serve answers each judge.Request on its standard input with a judge.Response, in JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"

	"github.com/berth-sched/berth/conformance/judge"
)

func main() {
	var session judge.Session
	requests, responses := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request judge.Request
		err := requests.Decode(&request)
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			err = responses.Encode(session.Answer(context.Background(), request))
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
