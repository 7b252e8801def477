// Package webpage_test uses the page of `berth plan -o html` in headless Chromium.
package webpage_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// A browser is one tab, driven through the DevTools protocol on a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	pipe     *os.File
	answers  *bufio.Reader
	session  string
	serial   int

	requests   []string // every address that the page asked for
	complaints []string // exceptions, and what the console logged
}

type object = map[string]any

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("BERTH_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" || os.Getenv("BERTH_TEST_CHROMIUM") != "" {
		t.Fatal("Chromium was not found")
	}
	t.Skip("install Chromium, or name it in BERTH_TEST_CHROMIUM, to test the page")
	return ""
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	// Not t.TempDir, which fails a test if one of Chromium's children is still writing there.
	profile, err := os.MkdirTemp("", "chromium")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	command := exec.Command(findChromium(t), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	answers, theirAnswers, err := os.Pipe()
	must(t, err)
	command.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	exited, err := controlplane.StartTied(command)
	must(t, err)
	theirCommands.Close()
	theirAnswers.Close()
	t.Cleanup(func() {
		commands.Close()
		_ = command.Process.Signal(syscall.SIGTERM)
		<-exited
		answers.Close()
	})

	b := &browser{t: t, commands: commands, pipe: answers, answers: bufio.NewReader(answers)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Network", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.resize(1360, 860)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.serial++
	request := object{"id": b.serial, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	must(b.t, err)
	must(b.t, b.pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.answers.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Request struct{ URL string } }
		}
		must(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown" || message.Method == "Log.entryAdded":
			b.complaints = append(b.complaints, string(text))
		case message.ID != b.serial:
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		default:
			if result != nil {
				must(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": address}, nil)
	harness.Eventually(b.t, func() error {
		if state := b.eval(`location.protocol + document.readyState`); state != "file:complete" {
			return fmt.Errorf("the page is at %s", state)
		}
		return nil
	})
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &answer)
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}

// press types keys, each a name from keyCodes or else some text.
func (b *browser) press(keys ...string) {
	stroke := func(key, text string) {
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": keyCodes[key]}, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": keyCodes[key]}, nil)
	}
	for _, key := range keys {
		switch {
		case key == "Enter":
			stroke(key, "\r")
		case keyCodes[key] != 0:
			stroke(key, "")
		default:
			for _, character := range key {
				stroke(string(character), string(character))
			}
		}
	}
}

func (b *browser) screenshot() []byte {
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", object{}, &picture)
	return picture.Data
}
