// Package webpage_test uses the page of `berth plan -o html` and `berth watch` in headless Chromium.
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
	t        testing.TB
	commands *os.File
	pipe     *os.File
	answers  *bufio.Reader
	session  string
	serial   int

	requests   []string // every address that the page asked for
	complaints []string // exceptions, and what the console logged
}

type object = map[string]any

func findChromium(t testing.TB) string {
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

func startBrowser(t testing.TB) *browser {
	t.Helper()
	// Not t.TempDir, which fails a test if one of Chromium's children is still writing there.
	profile, err := os.MkdirTemp("", "chromium")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	command := exec.Command(findChromium(t), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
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

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	must(b.t, b.tryCall(method, params, result))
}

func (b *browser) tryCall(method string, params object, result any) error {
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
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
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
	b.navigate("Page.navigate", object{"url": address})
}

func (b *browser) reload() { b.navigate("Page.reload", object{}) }

// navigate returns once another document has loaded, or has come back from the browser's cache.
func (b *browser) navigate(method string, params object) {
	b.t.Helper()
	b.eval(`(window.isLeft = true, addEventListener("pageshow", () => (window.isLeft = false)))`)
	b.call(method, params, nil)
	harness.Eventually(b.t, func() error {
		if state, err := b.tryEval(`!window.isLeft && document.readyState`); state != "complete" {
			return fmt.Errorf("the page is at %q: %w", state, err)
		}
		return nil
	})
}

// back goes back from another document.
func (b *browser) back() {
	var history struct {
		CurrentIndex int
		Entries      []struct{ ID int }
	}
	b.call("Page.getNavigationHistory", object{}, &history)
	b.navigate("Page.navigateToHistoryEntry", object{"entryId": history.Entries[history.CurrentIndex-1].ID})
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := b.tryEval(expression)
	must(b.t, err)
	return value
}

// tryEval waits for a value that is a promise.
func (b *browser) tryEval(expression string) (string, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	err := b.tryCall("Runtime.evaluate", object{"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true}, &answer)
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value, err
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

// click uses the mouse on the first element that a selector finds and that has some text.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	var at struct{ X, Y float64 }
	must(b.t, json.Unmarshal([]byte(b.eval(fmt.Sprintf(`((e) => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return JSON.stringify({x: box.x + Math.min(box.width / 2, 20), y: box.y + Math.min(box.height / 2, 20)});
	})(%s)`, element(selector, text)))), &at))
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", object{"type": event, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
	}
}

// element is the expression for the first element that a selector finds and that has some text, or that in its title.
func element(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => (e.textContent + e.title).includes(%q))", selector, text)
}

func (b *browser) screenshot() []byte {
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", object{}, &picture)
	return picture.Data
}
