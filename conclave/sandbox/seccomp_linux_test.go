package sandbox

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"wardgate/internal/testkit"
)

func TestNetwork(t *testing.T) {
	eachABI(t, func(t *testing.T, f *fixture) {
		dir := must(os.MkdirTemp("", "net")) // a socket's path must be short
		defer os.RemoveAll(dir)
		tcp, udp := must(net.Listen("tcp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
		stream, abstract := must(net.Listen("unix", dir+"/s")), must(net.Listen("unix", "@"+dir))
		datagram := must(net.ListenPacket("unixgram", dir+"/d"))
		for _, socket := range []interface{ Close() error }{tcp, udp, stream, abstract, datagram} {
			defer socket.Close()
		}
		const loopback = `pack_sockaddr_in(%d, inet_aton("127.0.0.1"))`
		for _, expression := range []string{
			fmt.Sprintf(`socket S, AF_INET, SOCK_STREAM, 0 and connect S, `+loopback, tcp.Addr().(*net.TCPAddr).Port),
			fmt.Sprintf(`socket S, AF_INET, SOCK_DGRAM, 0 and send S, "x", 0, `+loopback, udp.LocalAddr().(*net.UDPAddr).Port),
			fmt.Sprintf(`socket S, AF_INET, SOCK_STREAM, 0 and bind S, `+loopback+` and listen S, 1`, 0),
			`socket S, AF_UNIX, SOCK_STREAM, 0 and connect S, pack_sockaddr_un("$ARGV[0]/s")`,
			`socket S, AF_UNIX, SOCK_STREAM, 0 and connect S, pack("S", AF_UNIX) . "\0$ARGV[0]"`,
			`socketpair S, T, AF_UNIX, SOCK_DGRAM, 0 and send S, "x", 0, pack_sockaddr_un("$ARGV[0]/d")`,
		} {
			f.denied(f.writing(), perl(expression, dir)...)
			f.succeeds(f.online(), perl(expression, dir)...)
		}
		f.denied(f.writing(), perl(fmt.Sprintf(`socket S, AF_INET, SOCK_STREAM, %d`, unix.IPPROTO_MPTCP))...)
		f.succeeds(f.readOnly(), perl(`socketpair S, T, AF_UNIX, SOCK_STREAM, 0 and syswrite S, "x" and sysread T, $_, 1`)...)
		if f.abi() >= abiUnixSockets {
			f.succeeds(f.writing(), perl(`$a = pack_sockaddr_un("own") and socket S, AF_UNIX, SOCK_STREAM, 0 and bind S, $a and listen S, 1
				and socket T, AF_UNIX, SOCK_STREAM, 0 and connect T, $a`)...)
		}
	}, unisolated)
}

func TestSystemCalls(t *testing.T) {
	testkit.Need(t, "perl")
	f := newFixture(t)
	call := func(number int, args string) []string {
		return perl(fmt.Sprintf(`($buffer, $path, $name) = ("\0" x 256, "file", "user.x") and syscall(%d, %s) >= 0`, number, args))
	}
	f.succeeds(f.online(), call(unix.SYS_PRLIMIT64, "0, 0, 0, $buffer")...)
	f.denied(f.online(), call(unix.SYS_PRLIMIT64, "getppid(), 0, 0, $buffer")...)
	f.denied(f.online(), call(unix.SYS_UNSHARE, fmt.Sprint(unix.CLONE_NEWUSER))...)
	f.denied(f.readOnly(), call(unix.SYS_SETXATTR, "$path, $name, $buffer, 1, 0")...)
	if output, _ := f.run(f.online(), call(unix.SYS_IO_URING_SETUP, "1, $buffer")...); output != "Function not implemented" {
		t.Errorf("io_uring_setup: %q", output)
	}
}

func TestNoCapabilities(t *testing.T) {
	f := newFixture(t)
	status := f.succeeds(f.online(), "cat", "/proc/self/status")
	wanted := []string{"CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "Seccomp:\t2"}
	if !suiteOnGvisor { // which does not show these
		wanted = append(wanted, "CapAmb:\t0000000000000000", "NoNewPrivs:\t1")
	}
	for _, want := range wanted {
		if !strings.Contains(status, want) {
			t.Errorf("no %q in\n%s", want, status)
		}
	}
}

func TestDaemonIsOutOfReach(t *testing.T) {
	eachABI(t, func(t *testing.T, f *fixture) {
		w := f.lease(f.online())
		keeper := keeperOf(w.process.host).process.Pid
		w.Release()
		for _, pid := range []string{fmt.Sprint(os.Getpid()), fmt.Sprint(keeper), `" . getppid() . "`} {
			for _, file := range []string{"environ", "mem", "fd/0"} {
				f.denied(f.online(), perl(`open F, "<", "/proc/`+pid+`/`+file+`"`)...)
			}
		}
		if f.abi() < abiSignals {
			if lacks := strings.Join(f.pool.Enforces().Lacks, "\n"); !strings.Contains(lacks, "signal the daemon") {
				t.Errorf("the loss is not reported: %s", lacks)
			}
			return
		}
		f.denied(f.online(), perl(fmt.Sprintf("kill 0, %d", os.Getpid()))...)
		for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", keeper))) {
			f.denied(f.online(), perl("kill 0, "+thread.Name())...)
		}
	}, unisolated)
}

func TestWorkerDoesNotOpenItself(t *testing.T) {
	f := newFixture(t)
	w := f.lease(f.writing())
	defer w.Release()
	check(os.Symlink("/proc/self/mem", f.work+"/link"))
	paths := []string{f.work + "/link", "/proc/self/environ", "/proc/thread-self/maps"}
	for _, thread := range must(w.ReadDir("/proc/self/task")) {
		paths = append(paths, "/proc/"+thread.Name()+"/mem")
	}
	for _, path := range paths {
		if _, err := w.Open(path, os.O_RDONLY, 0); !os.IsPermission(err) {
			t.Errorf("%s: got %v, want a denial", path, err)
		}
	}
	check(must(w.Open("/proc/cpuinfo", os.O_RDONLY, 0)).Close())
}

func TestOnlyGivenDescriptorsAreInherited(t *testing.T) {
	f := newFixture(t)
	defer unix.Close(must(unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD, 100)))        // as if the daemon had inherited it
	if got := f.succeeds(f.writing(), "ls", "/proc/self/fd"); got != "0\n1\n2\n3" { // 3 is the listing's own
		t.Errorf("descriptors: %q", got)
	}
}
