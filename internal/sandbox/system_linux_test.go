package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const lockVariable = "BERTH_TEST_LOCK"

// holdLock is the other process. It announces its end at the first line of input, and answers each step with a line.
func holdLock(t *testing.T, path string) {
	lock, err := tryLock(path)
	if lock == nil {
		t.Fatal("cannot lock: ", err)
	}
	defer lock.Close()
	fmt.Println("held")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(announceEnd(lock))
	}
}

func TestAHolderOnItsWayOutDoesNotStay(t *testing.T) {
	if path := os.Getenv(lockVariable); path != "" {
		holdLock(t, path)
		return
	}
	for _, killed := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), supervisorLock)
		holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		holder.Env = append(os.Environ(), lockVariable+"="+path)
		input, _ := holder.StdinPipe() // These fail only once it has started.
		output, _ := holder.StdoutPipe()
		if err := holder.Start(); err != nil {
			t.Fatal(err)
		}
		answers := bufio.NewScanner(output)
		answers.Scan()
		if stays, err := holderStays(path); !stays {
			t.Errorf("a live holder does not stay: %v", err)
		}
		if killed {
			_ = holder.Process.Kill()
		} else {
			_, _ = io.WriteString(input, "end\n")
			answers.Scan()
			if lock, err := tryLock(path); lock != nil || err != nil {
				t.Errorf("the lock is free before its holder has gone: %v", err)
			}
		}
		if stays, err := holderStays(path); stays || err != nil {
			t.Errorf("killed is %v, and the holder stays: %v", killed, err)
		}
		_ = input.Close()
		_ = holder.Wait()
	}
}
