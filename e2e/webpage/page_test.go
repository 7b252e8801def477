package webpage_test

import "testing"

var shop = []string{
	"--nodes", "9", "-f", "testdata/shop.yaml",
	"--then", "scale deploy/web --replicas=24", "--then", "drain node02 --ignore-daemonsets", "--then", "scale sts/db --replicas=4",
}

func TestThePageWorksByKeyboard(t *testing.T) {
	page := planPage(t, shop...)
	if page != planPage(t, shop...) {
		t.Error("the same plan gave another page")
	}
	b := visit(t, page)
	b.picture("plan")
	b.shows("#totals", "9 nodes", "1 waiting")
	b.shows(".zone h2", "zone-a", "zone-b", "zone-c")
	b.shows("#problems", "StatefulSet/db", "Pending", "Fix 1.")

	b.press("ArrowLeft")
	b.picture("drain")
	b.shows("#changes", "drain node02", "node/node02 drained")
	b.shows(".node.cordoned", "node02")
	b.has(0, ".problem")
	if left := b.count(".node.cordoned .pod.left"); left == 0 || b.count(".node .pod.arrived") != left {
		t.Errorf("%d pods left the drained node, and %d arrived elsewhere", left, b.count(".node .pod.arrived"))
	}
	b.press("ArrowLeft")
	b.has(12, ".node .pod.arrived")

	b.tabTo(".workload")
	b.press("Enter")
	b.has(1, `.workload[aria-pressed="true"]`)
	if b.count(".node .pod.dim") == 0 {
		t.Error("choosing a workload dims no other's pods")
	}
	b.press("Enter", "/", "db-1")
	b.has(1, ".node")
	b.has(1, ".node .pod:not(.dim)")
	b.tabTo(".node")
	b.press("Enter")
	b.picture("node")
	b.shows("dialog[open]", "db-1", "StatefulSet/db", "kubernetes.io/hostname=node0", "of 16Gi requested")
	b.press("Escape")
	b.has(0, "dialog[open]")
}

func TestThePageFollowsTheColourSchemeAndTheWindow(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	const brightness = `((style) => [style.backgroundColor, style.color].map((c) => c.match(/\d+/)[0] > 128 ? "light" : "dark").join(" behind "))(getComputedStyle(document.body))`
	for _, test := range [][2]string{{"light", "light behind dark"}, {"dark", "dark behind light"}} {
		if b.prefer(test[0]); b.eval(brightness) != test[1] {
			t.Errorf("in the %s scheme the page is %s", test[0], b.eval(brightness))
		}
	}
	b.picture("dark")
	b.resize(390, 1400)
	b.picture("narrow")
	if width := b.eval("document.documentElement.scrollWidth"); width != "390" {
		t.Errorf("in a window of 390 pixels the page takes %s", width)
	}
}

func TestNamesAndMessagesStayText(t *testing.T) {
	b := visit(t, planPage(t, "-f", "testdata/markup.yaml", "--then", `delete pod '<b id=injected>{{.Plan}}'`))
	b.shows(".node", "</script><b id=injected>")
	b.shows(".zone h2", `"><img id=injected src=missing.png>`)
	b.shows("#problems", "<!--<script>")
	b.shows("#steps", "<b id=injected>{{.Plan}}")
	b.tabTo(".node")
	b.press("Enter")
	b.shows("dialog[open]", "<i id=injected>&amp;")
	b.has(0, "#injected")
	if b.eval(`/[\u001b\u202e]/.test(document.body.innerText)`) != "false" {
		t.Error("a control character reached the page")
	}
}

func TestFiveThousandNodesStayUsable(t *testing.T) {
	b := visit(t, planPage(t, "--nodes", "5000", "-f", "testdata/shop.yaml",
		"--then", "scale deploy/web --replicas=40000", "--then", "lose nodes node07 node08", "--then", "drain node4242 --ignore-daemonsets"))
	b.picture("large")
	b.has(5000, ".map .tile")
	b.has(2, ".map .tile.down")
	b.shows(".node.cordoned", "node4242")
	// What keeps the page quick is that it has an element for each node, and not for each pod.
	if elements := b.count("*"); elements > 7000 {
		t.Errorf("the page has %d elements", elements)
	}
	cards := b.count(".node")
	b.tabTo(".zone > .link")
	b.press("Enter")
	b.has(cards+30, ".node")
	b.press("/", "node4999")
	b.has(1, ".node")
	b.has(1, ".map .tile:not(.dim)")
}
