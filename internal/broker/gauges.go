package broker

import (
	"context"
	"math"
)

func (b *Broker) addGauges(ctx context.Context) {
	b.telemetry.Gauge("actions_running", "Actions in the gate, waiting ones included.", func() float64 {
		return float64(b.gate.Running())
	})
	b.telemetry.Gauge("budget_memory_bytes", "Memory that agents hold of the broker's budget.", func() float64 {
		memory, _ := b.gate.Held()
		return float64(memory)
	})
	b.telemetry.Gauge("budget_disk_bytes", "Disk that agents hold for spools.", func() float64 {
		_, disk := b.gate.Held()
		return float64(disk)
	})
	b.telemetry.Gauge("state_disk_free_bytes", "Room that is left for the broker's state.", func() float64 {
		return float64(b.store.Disk(ctx).Room)
	})
	b.telemetry.Gauge("conclaves_connected", "Conclaves with a daemon connected to this broker.", func() float64 {
		_, connected := b.gate.CountConclaves(ctx)
		return float64(connected)
	})
	b.telemetry.Gauge("approvals_pending", "Requests that wait for an answer.", func() float64 {
		pending, err := b.store.Pending(ctx)
		if err != nil {
			return math.NaN()
		}
		return float64(len(pending))
	})
}
