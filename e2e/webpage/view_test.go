package webpage_test

import "testing"

func TestTheAddressHoldsTheView(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	b.click("#steps button", "drain node02")
	b.click(".workload", "Deployment/web")
	b.search("node0")
	b.click(".node b", "node05")
	same := func() {
		t.Helper()
		b.shows(`#steps [aria-checked="true"]`, "drain node02")
		b.shows("#changes", "node/node02 drained")
		b.shows("#filters", "Search: node0", "Deployment/web")
		b.holds(`document.querySelector("#search").value === "node0"`)
		b.shows("dialog[open] h2", "node05")
	}
	same()
	b.reload()
	same()
	address := b.eval("location.href")
	b.open("about:blank")
	b.open(address)
	same()
}

func TestBackKeepsLabelAndPictureTogether(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	b.shows("#verdict", "✗", "1 Pending")
	b.click("#steps button", "The inputs")
	b.open("about:blank")
	b.back()
	b.shows(`#steps [aria-checked="true"]`, "The inputs")
	b.shows("#verdict", "✓", "!Pending")
	b.has(0, ".node.cordoned")

	b.click(".node b", "node05")
	b.eval("history.back()")
	b.comesToShow("dialog[open]", "!node05")
	b.eval("history.back()")
	b.comesToShow(`#steps [aria-checked="true"]`, "scale sts/db")
	b.has(1, ".node.cordoned")
}

func TestAnAddressThatNamesNothingShowsTheLastStep(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	b.eval(`location.hash = "step=99&node=absent&pod=%&workload=x&sort=constructor"`)
	b.comesToShow("#chosen", "not in the cluster")
	b.shows(`#steps [aria-checked="true"]`, "scale sts/db")
	b.has(9, ".node")
}

func TestTheSearchTakesKubectlsNames(t *testing.T) {
	b := visit(t, planPage(t, append(shop[:len(shop):len(shop)], "--then", "run db-30 --image=a", "--then", "apply -f testdata/picky.yaml")...))
	b.has(2, ".problem")
	for _, query := range []string{"db-3", "default/db-3", "pod/db-3", "po db-3 -n default", "default/pod/db-3", " DB-3 "} {
		b.search(query)
		b.shows("#results button:first-child", "db-3 pod · Pending")
		b.shows("#results button:nth-child(2)", "db-30")
		b.shows("#problems", "1 of 2", "StatefulSet/db", "!picky")
		b.has(9, ".node .blockers")
	}
	for _, query := range []string{"deploy/cache", "deployments.apps/cache", "Deployment/cache", "cache"} {
		b.search(query)
		b.shows("#results button:first-child", "Deployment/cache 5/5")
		b.has(5, ".node .pod:not(.dim)")
		b.has(0, ".problem")
	}
	b.search("topology.kubernetes.io/zone=zone-b")
	b.has(3, ".node")
	b.search("sts/cache")
	b.shows("#results", "Nothing matches")
}

func TestAChosenWorkloadHidesNoNodeFromTheSearch(t *testing.T) {
	b := visit(t, planPage(t, "--nodes", "90", "-f", "testdata/shop.yaml", "--then", "drain node77 --ignore-daemonsets"))
	b.click(".workload", "StatefulSet/db")
	b.has(3, ".node")
	b.search("node77")
	b.shows(".node", "node77")
	b.click("#filters button", "Search")
	b.click("#filters button", "StatefulSet/db")
	b.has(90, ".map .tile:not(.dim)")
}

func TestOnAPhoneResultsAreInViewAndEnterOpensThem(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	b.resize(390, 420) // what a keyboard leaves
	b.search("node05")
	b.picture("phone")
	b.inView("#results button")
	b.press("Enter")
	b.shows("dialog[open] h2", "node05")
	b.click("dialog button", "Close")
	b.search("db-3")
	b.press("Enter")
	b.shows("#chosen", "db-3", "Pending", "Fix 1.")
	b.inView("#chosen h2")
}
