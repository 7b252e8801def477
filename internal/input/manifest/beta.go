package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// The versions of the device kinds that came before v1, and that berth reads. v1beta2 has the fields of v1.
const (
	devicesV1beta1 = resourcev1.GroupName + "/v1beta1"
	devicesV1beta2 = resourcev1.GroupName + "/v1beta2"
)

// isEarlierDeviceVersion reports whether an object is of a device kind, in an alpha or beta version.
func isEarlierDeviceVersion(head header, kind *kinds.Kind) bool {
	return kind != nil && kind.Recent && (strings.HasPrefix(head.APIVersion, kind.APIVersion+"alpha") || strings.HasPrefix(head.APIVersion, kind.APIVersion+"beta"))
}

// earlierDeviceVersion reads a beta object as the v1 object that it stands for. An alpha one is skipped.
func (p *parser) earlierDeviceVersion(head header, kind *kinds.Kind, text []byte, source Source) entry {
	version := head.APIVersion
	note := Skipped{Kind: kind.Name, GroupKind: kind.GroupVersionKind().GroupKind(), Name: head.name, Fact: head.hasUID}
	if kind.Namespaced {
		note.Namespace = cmp.Or(head.namespace, p.namespace)
	}
	if version != devicesV1beta1 && version != devicesV1beta2 {
		note.Count, note.Unjudged = 1, fmt.Sprintf("berth does not read %s, whose fields differ from those of %s", version, kind.APIVersion)
		return entry{skipped: note}
	}
	head.APIVersion = kind.APIVersion
	if version == devicesV1beta1 && kind != kinds.DeviceClass {
		text = fromV1beta1(kind, text)
	}
	e := p.object(head, bytes.Replace(text, []byte(`"`+version+`"`), []byte(`"`+kind.APIVersion+`"`), 1), source)
	if !e.object.Fact {
		note.Unjudged = fmt.Sprintf("it is read as %s, but a cluster refuses %s unless that has been switched on", kind.APIVersion, version)
		e.skipped = note
	}
	return e
}

// members are those of a JSON object. Moving them, and not converting Go types, leaves every mistake for the decoder to find.
type members map[string]json.RawMessage

// fromV1beta1 moves the fields that v1 has elsewhere. The result is on one line.
func fromV1beta1(kind *kinds.Kind, text []byte) []byte {
	switch kind {
	case kinds.ResourceClaim:
		return editAt(text, nestExactRequest, "spec", "devices", "requests")
	case kinds.ResourceClaimTemplate:
		return editAt(text, nestExactRequest, "spec", "spec", "devices", "requests")
	case kinds.ResourceSlice:
		return editAt(editAt(text, unnestBasicDevice, "spec", "devices"), dropUnsetNodeSelection, "spec")
	}
	return text
}

// editAt edits the object at a path, or each one of a list there. What has another shape stays as it is.
func editAt(text json.RawMessage, edit func(members), path ...string) json.RawMessage {
	var list []json.RawMessage
	var object members
	switch {
	case len(path) == 0 && json.Unmarshal(text, &list) == nil && list != nil:
		for i := range list {
			if bytes.HasPrefix(list[i], []byte("{")) {
				list[i] = editAt(list[i], edit)
			}
		}
		return encode(list)
	case json.Unmarshal(text, &object) != nil || object == nil:
		return text
	case len(path) == 0:
		edit(object)
	case object[path[0]] != nil:
		object[path[0]] = editAt(object[path[0]], edit, path[1:]...)
	}
	return encode(object)
}

func encode[T members | []json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // Its parts were decoded from JSON.
	return text
}

func nestExactRequest(request members) {
	exactly := members{}
	for name, value := range request {
		if name != "name" && name != "firstAvailable" {
			// A server writes an empty class beside alternatives.
			if delete(request, name); string(value) != `""` {
				exactly[name] = value
			}
		}
	}
	if len(exactly) > 0 {
		request["exactly"] = encode(exactly)
	}
}

func unnestBasicDevice(device members) {
	var basic members
	if json.Unmarshal(device["basic"], &basic) == nil {
		delete(device, "basic")
		maps.Copy(device, basic)
	}
}

// dropUnsetNodeSelection drops the zero values that mean "not set" in v1beta1, and are mistakes in v1.
func dropUnsetNodeSelection(spec members) {
	maps.DeleteFunc(spec, func(name string, value json.RawMessage) bool {
		return name == "nodeName" && string(value) == `""` || name == "allNodes" && string(value) == "false"
	})
}
