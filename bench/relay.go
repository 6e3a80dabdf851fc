package main

import (
	"net"
	"sync"
	"time"
)

// roundTrip is that of a distant link.
func (b *bench) roundTrip() time.Duration { return 50 * time.Millisecond / time.Duration(b.shrink) }

// relay returns an address that leads to target over a distant link with no limit on its rate.
func (b *bench) relay(target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	b.later(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go b.join(near, target)
		}
	}()
	return listener.Addr().String(), nil
}

func (b *bench) join(near net.Conn, target string) {
	time.Sleep(b.roundTrip()) // TCP's handshake
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	go b.delay(near, far)
	b.delay(far, near)
}

// delay copies from one connection to the other, half a round trip late, and then closes that one.
func (b *bench) delay(to, from net.Conn) {
	type packet struct {
		data [64 << 10]byte
		size int
		due  time.Time
	}
	spare := sync.Pool{New: func() any { return new(packet) }}
	flight := make(chan *packet, 4096) // far more than any window
	go func() {
		defer close(flight)
		for err := error(nil); err == nil; {
			p := spare.Get().(*packet)
			p.size, err = from.Read(p.data[:])
			p.due = time.Now().Add(b.roundTrip() / 2)
			flight <- p
		}
	}()
	defer to.Close()
	for p := range flight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data[:p.size]) // the other direction sees that it has closed
		spare.Put(p)
	}
}
