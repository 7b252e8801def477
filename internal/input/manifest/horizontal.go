package manifest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// The versions of HorizontalPodAutoscaler beside v2. They all have its target and its bounds, and v2beta2 has all its fields.
const (
	autoscalingV1      = "autoscaling/v1"
	autoscalingV2beta1 = "autoscaling/v2beta1"
	autoscalingV2beta2 = "autoscaling/v2beta2"
)

func isOtherAutoscalerVersion(head header) bool {
	return head.Kind == kinds.HorizontalPodAutoscaler.Name && slices.Contains([]string{autoscalingV1, autoscalingV2beta1, autoscalingV2beta2}, head.APIVersion)
}

// otherAutoscalerVersion reads an object as the v2 object that it stands for. Each field stays on its line.
func (p *parser) otherAutoscalerVersion(head header, text []byte, source Source) entry {
	asWritten, version := skip(head, p.namespace), head.APIVersion
	head.APIVersion = kinds.HorizontalPodAutoscaler.APIVersion
	text = replaceMember(text, func([]byte) string { return fmt.Sprintf(`"apiVersion":%q`, head.APIVersion) }, "apiVersion")
	noCurrentMetrics := func([]byte) string { return `"currentMetrics":null` }
	switch version {
	case autoscalingV1:
		text = replaceMember(text, cpuMetric, "spec", "targetCPUUtilizationPercentage")
		text = replaceMember(text, noCurrentMetrics, "status", "currentCPUUtilizationPercentage")
	case autoscalingV2beta1:
		text = replaceMember(text, func([]byte) string { return `"metrics":null` }, "spec", "metrics")
		text = replaceMember(text, noCurrentMetrics, "status", "currentMetrics")
	}
	e := p.object(head, text, source)
	if asWritten.Unjudged != "" {
		e.skipped, e.skipped.Kind = asWritten, head.Kind
	}
	return e
}

func cpuMetric(percent []byte) string {
	if string(percent) == "null" {
		return `"metrics":null`
	}
	return fmt.Sprintf(`"metrics":[{"type":"Resource","resource":{"name":"cpu","target":{"type":"Utilization","averageUtilization":%s}}}]`, percent)
}

// replaceMember returns a JSON object in which the member at a path, if it has one, is what write makes of its value.
func replaceMember(text []byte, write func(value []byte) string, path ...string) []byte {
	c := &jsoncursor.Cursor{Text: text}
	if c.Peek() != '{' {
		return text
	}
	for c.Open(); c.More(); {
		c.Peek()
		start := c.At
		name := string(c.Key())
		value := c.Skip()
		switch {
		case name != path[0]:
		case len(path) > 1:
			return slices.Concat(text[:c.At-len(value)], replaceMember(value, write, path[1:]...), text[c.At:])
		default:
			member, newline := []byte(write(value)), []byte{'\n'}
			lostLines := bytes.Count(text[start:c.At], newline) - bytes.Count(member, newline)
			return slices.Concat(text[:start], member, bytes.Repeat(newline, max(lostLines, 0)), text[c.At:])
		}
	}
	return text
}
