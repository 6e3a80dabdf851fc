package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"
)

func later(by time.Duration) time.Time { return time.Now().Add(by) }

func TestAFullFolderCanOnlyBeEmptied(t *testing.T) {
	onlyLandlock(t)
	t.Parallel()
	f := newFixture(t, func(c *Config) { c.MaxTmpBytes, c.MaxHomeBytes = 1<<20, 1<<20 })
	for dir, setting := range map[string]string{"$TMPDIR": "max_tmp_bytes", "$HOME": "max_home_bytes"} {
		f.succeeds(f.writing(), "sh", "-c", "head -c 2000000 /dev/urandom >"+dir+"/big")
		f.pool.measure("coder", 0)
		output := f.denied(f.writing(), "sh", "-c", "echo >"+dir+"/more")
		if line := f.pool.Explain(1, []byte(output), f.writing()); !strings.Contains(line, setting) {
			t.Errorf("%q explained as %q", output, line)
		}
		f.succeeds(f.writing(), "sh", "-c", "touch file && rm "+dir+"/big")
		f.succeeds(f.writing(), "sh", "-c", "echo >"+dir+"/more")
	}
}

func TestACommandThatKeepsFillingAFolderIsKilled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(c *Config) { c.MaxTmpBytes = 1 << 20 })
	w := f.lease(f.writing())
	defer w.Release()
	waiting, _ := f.start(w, Cmd{Argv: []string{"sleep", "60"}})
	for range 2 {
		must(w.Start(Cmd{Argv: []string{"sh", "-c", "head -c 2000000 /dev/urandom >>$TMPDIR/big"}, Dir: f.work}).Wait())
		u := f.pool.usageOf("coder")
		u.mu.Lock()
		u.took = 0 // so that the next measure is due
		u.mu.Unlock()
		f.pool.watchSizes()
	}
	if code := must(waiting.Wait()); code != killedCode {
		t.Errorf("exit code %d", code)
	}
}

func TestOldFilesAreRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.succeeds(f.writing(), "sh", "-ec", `cd $TMPDIR; mkdir -p old/closed $HOME/cache; touch old/closed/f $HOME/cache/f
		chmod 555 old/closed old $HOME/cache; ln -s "$0" link; touch -a -t 209901010000 read`, f.outside)
	f.pool.expireWorkers(later(maxIdleTime))
	home, tmp := f.pool.homes.of("coder")
	f.pool.clean(later(defaultTmpAge / 2))
	if left := must(os.ReadDir(tmp)); len(left) < 3 {
		t.Errorf("only %v are left before their age", left)
	}
	f.pool.clean(later(defaultTmpAge))
	if holdsAny(tmp, "old", "link") || !holdsAny(tmp, "read") || !holdsAny(home, "cache/f") || !holdsAny(f.outside, "file") {
		t.Errorf("at the age of /tmp, it holds %v", must(os.ReadDir(tmp)))
	}
	check(os.Remove(home + "/../" + usedStamp))
	f.pool.clean(later(defaultHomeAge))
	if !holdsAny(home, "cache/f") {
		t.Error("a HOME from before there were stamps was removed at once")
	}
	f.pool.clean(later(defaultHomeAge))
	if holdsAny(home, ".") {
		t.Error("HOME outlived its age")
	}
	f.succeeds(f.writing(), "sh", "-c", "touch $HOME/new")
}
