package step

import (
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/berth-sched/berth/internal/text/printable"
)

// What steps do is tested against the real kubectl, in e2e/whatif.

var understood = []string{
	"$ kubectl -n shop scale deploy/web sts/db --replicas 3",
	"k rollout -ntest restart deploy",
	"kubectl drain node01 \\\n  --ignore-daemonsets --delete-emptydir-data --timeout=5m",
	`patch deploy web -p "{\"spec\":{\"replicas\":2}}"`,
	"patch deploy web --type merge -p 'spec:\n  replicas: 2'",
	`patch no node01 --type=json -p='[{"op":"remove","path":"/spec/taints"}]'`,
	`patch deploy/web -p '{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"}}}'`,
	"label no -l 'zone in (a, b),!gpu' disk=ssd old- --overwrite",
	"taint nodes --all a=b:NoSchedule c:NoExecute- d-",
	"delete po,deploy -A -l app=web --force --grace-period=0",
	"delete all --all --dry-run=none",
	"delete configmap settings",
	"create ns test",
	"create -n shop --save-config poddisruptionbudget web --selector app=web --min-available 2",
	"run shell --image=localhost:5000/a_b/busy-box:1.36 --command sleep 3600",
	`run a --image=x --override-type=json --overrides='[{"op":"add","path":"/spec/nodeName","value":"a"}]'`,
	"set resources deploy web -c=app --limits=cpu=200m,memory=512Mi",
	"lose node/node01 node/node02",
	"lose nodes -l topology.kubernetes.io/zone=zone-a",
	"add nodes 2 --like node/node01",
}

var misunderstood = map[string]string{
	"":                                                 "is not a step",
	"get pods":                                         "add -o wide for each pod",
	"cordn node01":                                     `did you mean "cordon"`,
	"kubectl -n shop describe pod a":                   "berth explain POD",
	"rollout status deploy/web":                        "only waits",
	"rollout":                                          "berth plays rollout pause, rollout restart, rollout resume, rollout undo",
	"set env deploy/web A=b":                           "berth plays set image, set resources",
	"create deploymnt web":                             `did you mean "create deployment"`,
	"create configmap settings":                        "use create -f FILE",
	"create":                                           "-f and -k",
	"create -f x --edit":                               "does not play the flag --edit",
	"create deploy web":                                `"image" not set`,
	"create deploy a b --image=x":                      "exactly one NAME is required, got 2",
	"create deploy -- a --image=x":                     "exactly one NAME is required, got 0",
	"create deploy a --image=x,y -- sh":                "multiple --image options and command",
	"create deploy a --image=x -r 2000000000":          "limit of 2000000",
	"create job a":                                     "either --image or --from",
	"create job a --from=deploy/web":                   "--from takes cronjob/NAME",
	"create job a --from=cj/b -- sh":                   "--from and command",
	"create job a --from=cj/b":                         "kubectl get cronjob b -n default -o yaml",
	"create pc a --value=2000000000":                   "maximum allowed value",
	"create quota a --hard=memory=2GB":                 "2Gi or 2G",
	"create pdb a --min-available=1":                   "a selector must be specified",
	"create pdb a --selector=a=b":                      "one of min-available or max-unavailable",
	"create pdb a --selector=a=b --min-available=half": "minAvailable",
	"run --image=x":                                    "NAME is required",
	"run a --image=Nginx":                              "invalid image name",
	"run a --image=x -it --rm -- sh":                   "nothing to attach to",
	"run a --image=x -z":                               "does not play the flag -z",
	"run a --image=x --restart=Often":                  "restartPolicy",
	"run a --image=x --expose":                         "--port must be set",
	"run a --image=x -l app":                           "KEY=VALUE",
	"set image deploy/web":                             "at least one image update",
	"set image deploy/web app=":                        "CONTAINER=IMAGE",
	"set image node/a app=x":                           "not on nodes",
	"annotate node a 'x y=z'":                          "invalid annotation",
	"annotate node a x=y x-":                           "both modify and remove",
	"replace -f x --grace-period=0":                    "must have --force",
	"cordon a && cordon b":                             "one command",
	"cordon 'a":                                        "quote is not closed",
	"cordon":                                           "name a node",
	"cordon a --dry-run=client":                        "dry run",
	"drain a --ignore-daemonset":                       `did you mean "--ignore-daemonsets"`,
	"drain a -l x=y":                                   "name cannot be provided when a selector is specified",
	"drain pod/a":                                      "works on nodes, not on pods",
	"apply":                                            "-f and -k",
	"apply -f -":                                       "standard input",
	"apply -f missing.yaml":                            "missing.yaml",
	"apply -f x --prune --all -l a=b":                  "cannot set --all and --selector",
	"apply -f x --prune --all --force":                 "--force cannot be used with --prune",
	"apply -f x --prune --all --prune-allowlist Pod":   "invalid GroupVersionKind format",
	"apply -f x --prune --all --prune-allowlist core/v1/Deployment": "no matches for kind",
	"apply -f x --prune":                     "without explicitly passing --all",
	"delete pods":                            "no name was specified",
	"delete deploymnt web":                   `did you mean "deployment"`,
	"delete pod pod/a":                       "no need to specify a resource type",
	"delete pod a -A":                        "across all namespaces",
	"delete pods --field-selector spec.x=y":  "field label not supported",
	"delete pod a --force --grace-period=30": "cannot be specified together",
	"delete pods -l 'a in b'":                "invalid selector",
	"label node a":                           "at least one label update",
	"label node x=y a":                       "before label changes",
	"label node a 'x=y z'":                   "invalid label",
	"label node a x=y x-":                    "both modify and remove",
	"taint node a x=y":                       "KEY=VALUE:EFFECT",
	"taint node a x:NoSchedul":               `did you mean "NoSchedule"`,
	"taint node a x:NoExecute x=y:NoExecute": "duplicated",
	"scale deploy/web":                       "--replicas=COUNT",
	"scale ds/agent --replicas=2":            "not on daemonsets",
	"scale deploy/web --replicas=2000000000": "limit of 2000000",
	"create namespace Shop":                  "RFC 1123",
	"set resources deploy/web":               "--requests/--limits",
	"lose node01":                            "lose nodes NAME",
	"add nodes 2":                            "--like",
	"add nodes 2000000000 --like a":          "limit",

	`run a --image=x --overrides='{"spec":{"nodeselector":{}}}'`:                               `did you mean "nodeSelector"`,
	"set resources deploy/web --requests=memory=2GB":                                           "2GB",
	"set resources deploy/web --requests=cpu=1e-999999999":                                     "1e-999999999",
	`patch deploy/web -p '{"spec":{"replicas":2000000000}}'`:                                   "limit of 2000000",
	`patch deploy/web -p '{"spec":{"template":{"spec":{"affinity":{"podAntiaffinity":{}}}}}}'`: "podAntiAffinity",
	`patch deploy/web -p '[{"op":"remove","path":"/spec"}]'`:                                   "--type=json",
	`patch deploy/web --type=json -p '[{"op":"delete","path":"/spec"}]'`:                       "op must be",
}

func TestParseUnderstandsWhatPeoplePaste(t *testing.T) {
	if _, err := ParseAll(t.Context(), understood, Options{}); err != nil {
		t.Error(err)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for line, want := range misunderstood {
		_, err := newCommand(t.Context(), Options{}).parse(line)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestAPartialManifestNeedsAnObjectToMergeInto(t *testing.T) {
	t.Chdir(t.TempDir())
	const head = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n"
	for name, text := range map[string]string{"partial.yaml": head, "whole.yaml": head + "spec: {containers: [{name: a, image: a}]}"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := ParseAll(t.Context(), []string{"delete -f partial.yaml", "apply -f whole.yaml", "apply -f partial.yaml"}, Options{}); err != nil {
		t.Error(err)
	}
	if _, err := Parse(t.Context(), "apply -f partial.yaml", Options{}); err == nil || !strings.Contains(err.Error(), "spec.containers") {
		t.Errorf("got %v", err)
	}
}

// A fix that berth prints must come back as the words that it was made of.
func FuzzQuotedWordsSurviveSplitting(f *testing.F) {
	for _, word := range []string{"", "a b", `{"a":"it's"}`, `\n`, "a\\\nb", "$HOME", "`x`", "a;b", "#", "(a)", "é"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if !utf8.ValidString(word) || printable.Line(word) != word {
			t.Skip("no label, name or JSON holds such characters")
		}
		line := printable.Command("kubectl", "patch", word, "x")
		if got, err := split(line); err != nil || !slices.Equal(got, []string{"patch", word, "x"}) {
			t.Errorf("%s was read as %q, %v", line, got, err)
		}
	})
}
