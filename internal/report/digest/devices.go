package digest

import (
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// Devices words some counts, such as "gpu.example.com: 6 of 8 in use, 2 free". It is "" for none.
func Devices(counts []devices.Count) string {
	var parts []string
	for _, c := range counts {
		part := c.Driver + ": " + layout.Number(c.Used) + " of " + layout.Number(c.Total) + " in use, " + layout.Number(c.Free) + " free"
		if rest := c.Total - c.Used - c.Free; rest > 0 {
			part += ", " + layout.Number(rest) + " unavailable"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

// addDevices counts a driver's devices as a resource of that name, of which all that is not free is requested.
func (l *Load) addDevices(counts []devices.Count) {
	for _, c := range counts {
		name := v1.ResourceName(c.Driver)
		l.Allocatable[name], l.Requested[name], l.drivers[name] = float64(c.Total), float64(c.Total-c.Free), true
	}
}
