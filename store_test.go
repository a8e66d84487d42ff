package millrun_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/storetest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func (b *bench) database() string { return filepath.Join(config.Home(b.env), "millrun.db") }

func (b *bench) sql(statement string) {
	b.t.Helper()
	if db := storetest.Connect(b.t, config.Home(b.env)); db != nil {
		if _, err := db.Backend().DB().Exec(statement); err != nil {
			b.t.Fatal(err)
		}
		return
	}
	db, err := sql.Open("sqlite3", b.database())
	if err == nil {
		_, err = db.Exec(statement)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) say(id, prompt string) {
	b.t.Helper()
	run, err := b.Run(b.t.Context(), prompt, &millrun.RunOptions{ID: id, Dir: b.repo})
	b.expect(millrun.Succeeded, run, err)
}

// repairTwice repairs the store, and wants a backup the first time and nothing to do the second.
func repairTwice(t *testing.T, rt *millrun.Runtime) []record.Damage {
	t.Helper()
	first, err := rt.RepairStore(t.Context())
	if err != nil || !exists(first.Backup) {
		t.Fatalf("RepairStore = %+v, %v; want a backup", first, err)
	}
	if second, err := rt.RepairStore(t.Context()); err != nil || len(second.Mended) > 0 || second.Backup != "" {
		t.Fatalf("a second RepairStore = %+v, %v; want nothing done", second, err)
	}
	return first.Mended
}

func TestRepairMendsEachKindOfDamage(t *testing.T) {
	for name, tt := range map[string]struct {
		statement string
		part      record.Part
	}{
		"state":         {`UPDATE runs SET state = '{"id":' WHERE id = 'bad'`, record.PartRecord},
		"settings":      {`DELETE FROM settings WHERE run_id = 'bad'`, record.PartRecord},
		"step":          {`UPDATE steps SET body = 'x' WHERE run_id = 'bad'`, record.PartSteps},
		"summary":       {`UPDATE runs SET summary = '' WHERE id = 'bad'`, record.PartSummary},
		"garbled batch": {`UPDATE events SET body = substr(body, 2) WHERE run_id = 'bad' AND first_seq = 1`, record.PartLog},
		"missing batch": {`DELETE FROM events WHERE run_id = 'bad' AND first_seq = 1`, record.PartLog},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, scripts{"main": {mt.Say("Hello.")}})
			b.say("good", "one")
			b.say("bad", "two")
			b.sql(tt.statement)

			health, err := b.StoreHealth(t.Context())
			if err != nil || len(health.Damage) != 1 || health.Damage[0].Run != "bad" || health.Damage[0].Part != tt.part {
				t.Fatalf("StoreHealth = %+v, %v; want damage to the %s of one run", health, err, tt.part)
			}
			if storetest.OnPostgres {
				if _, err := b.RepairStore(t.Context()); !errors.Is(err, millrun.ErrInvalidInput) {
					t.Errorf("RepairStore = %v, want a refusal, since it can take no backup", err)
				}
				return
			}
			if mended := repairTwice(t, b.Runtime); !slices.Equal(mended, health.Damage) {
				t.Errorf("mended %+v, having planned %+v", mended, health.Damage)
			}
			for _, id := range []string{"good", "bad"} {
				_, err := b.Get(t.Context(), id)
				err = errors.Join(err, b.Replay(t.Context(), io.Discard, id, nil))
				if removed := id == "bad" && tt.part == record.PartRecord; removed != errors.Is(err, millrun.ErrNotFound) || !removed && err != nil {
					t.Errorf("reading %s after the repair: %v", id, err)
				}
			}
		})
	}
}

func TestRepairSalvagesADamagedFile(t *testing.T) {
	storetest.OnlySQLite(t, "it damages the file")
	b := newBench(t, scripts{"main": {mt.Say("Hello.")}})
	const runs = 12
	for i := range runs {
		b.say(fmt.Sprint("r", i), fmt.Sprintf("prompt number %d\n%s end-of-%d.", i, strings.Repeat("filler ", 900), i))
	}
	b.Close()
	b.sql(`PRAGMA wal_checkpoint(TRUNCATE)`) // A page in the log would hide the damage.
	file, err := os.ReadFile(b.database())
	if err != nil {
		t.Fatal(err)
	}
	pageSize := int(file[16]) << 8
	const tableLeaf = 0x0d
	for page := range slices.Chunk(file, pageSize) {
		if page[0] == tableLeaf && bytes.Contains(page, []byte("end-of-5.")) {
			clear(page)
		}
	}
	if err := os.WriteFile(b.database(), file, 0o600); err != nil {
		t.Fatal(err)
	}

	rt := openRuntime(t, millrun.Options{Env: b.env})
	if mended := repairTwice(t, rt); mended[0].Part != record.PartFile {
		t.Errorf("mended %+v, want the file first", mended)
	}
	for i := range runs {
		_, err := rt.Get(t.Context(), fmt.Sprint("r", i))
		if survives := bytes.Contains(file, fmt.Appendf(nil, "end-of-%d.", i)); survives != (err == nil) {
			t.Errorf("run %d: its prompt survived the damage: %v; reading it gives %v", i, survives, err)
		}
	}
}

func TestRepairRefusesWhileARunIsLive(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say("Hello."), mt.Hang()}})
	b.say("bad", "one")
	b.sql(`UPDATE runs SET summary = ''`)
	refusal := millrun.ErrBusy
	if storetest.OnPostgres {
		refusal = millrun.ErrInvalidInput // There it is refused at any time.
	}
	run, err := b.Run(t.Context(), "two", &millrun.RunOptions{ID: "live", Dir: b.repo, OnEvent: func(event millrun.Event) {
		if event.Sequence > 1 {
			return
		}
		if _, err := b.RepairStore(t.Context()); !errors.Is(err, refusal) {
			t.Errorf("RepairStore = %v, want a refusal", err)
		}
		if owners, err := b.Owners(t.Context()); err != nil || len(owners) != 1 || !owners[0].Alive || !strings.Contains(owners[0].Process, fmt.Sprint(os.Getpid())) {
			t.Errorf("Owners = %+v, %v; want this process", owners, err)
		}
		if _, err := b.Cancel(t.Context(), "live"); err != nil {
			t.Error(err)
		}
	}})
	b.expect(millrun.Cancelled, run, err)
}

func TestDiagnosticsHoldNothingPrivate(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("goodbye"))})
	run := b.implement(millrun.Failed, millrun.ImplementOptions{ID: "private-name", Model: filepath.Join(b.repo, "tiny.gguf")})
	diagnostics, err := b.Diagnostics(t.Context(), run.ID)
	if err != nil {
		t.Fatal(err)
	}
	document, _ := json.Marshal(diagnostics)
	for _, private := range []string{"Greet", "hello", "goodbye", "private-name", os.TempDir(), run.Tree, run.SessionID} {
		if strings.Contains(string(document), private) {
			t.Errorf("the diagnostics hold %q:\n%s", private, document)
		}
	}
	if diagnostics.Error != record.NoProgress || diagnostics.Events["tool_call"] != 1 || diagnostics.Checks[0].Status != record.CheckFailed {
		t.Errorf("the diagnostics miss what happened:\n%s", document)
	}
}
