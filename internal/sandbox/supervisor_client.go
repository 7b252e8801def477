package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// supervisorName names the supervisor's log and its row in the status.
const supervisorName = "sandbox"

// An instruction is one step of a start, sent by `up` to the supervisor's standard input. If that closes before the last
// step, because `up` has failed or been killed, the supervisor stops everything.
type instruction struct {
	Step stage `json:"step"`
	// Programs and NoAdmission go with startAPIServer.
	Programs    programs.Folder `json:"programs,omitempty"`
	NoAdmission bool            `json:"noAdmission,omitempty"`
}

type stage string

const (
	startAPIServer   stage = "api-server"
	enableAdmission  stage = "admission"
	startControllers stage = "controllers"
	detach           stage = "detach"
)

// A reply answers an instruction on the supervisor's standard output.
type reply struct {
	Error string `json:"error,omitempty"`
}

// A supervisorClient is how `up` talks to the supervisor that it has started.
type supervisorClient struct {
	instructions io.WriteCloser
	replies      chan reply
	exited       chan struct{}
	log          controlplane.Log
}

// startSupervisor calls lost if the supervisor ends or reports a failure, whether or not an instruction is outstanding.
func (f Folder) startSupervisor(lost func(error)) (*supervisorClient, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.path(controlplane.LogFolder), 0o700); err != nil {
		return nil, err
	}
	output, log, err := controlplane.OpenLog(controlplane.LogPath(string(f), supervisorName))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command := exec.Command(executable, "sandbox", "supervise", "--dir", string(f))
	command.Dir, command.Stderr, command.SysProcAttr = string(f), output, detached()
	r := &supervisorClient{replies: make(chan reply, 1), exited: make(chan struct{}), log: log}
	if r.instructions, err = command.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(r.exited)
		for decoder, answer := json.NewDecoder(stdout), (reply{}); decoder.Decode(&answer) == nil; answer = (reply{}) {
			if answer.Error != "" {
				lost(errors.New(answer.Error))
			} else {
				r.replies <- answer
			}
		}
		_ = command.Wait() // the outcome is in command.ProcessState
		lost(log.Failure(fmt.Sprintf("the sandbox stopped (%v)", command.ProcessState)))
	}()
	return r, nil
}

// do returns when the supervisor has carried out an instruction. The context must be the one that lost cancels.
func (r *supervisorClient) do(ctx context.Context, o instruction) error {
	_ = json.NewEncoder(r.instructions).Encode(o) // fails only if the supervisor has gone, which lost explains
	select {
	case <-r.replies:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
