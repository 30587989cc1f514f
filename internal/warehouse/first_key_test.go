package warehouse_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testenv/model"
	"github.com/lakefeed/lakefeed/internal/warehouse/reduce"
)

// TestRowsThatSharedAKeyBeforeItWasNamed has no rows to expect where going by the key would delete the one that stayed.
func TestRowsThatSharedAKeyBeforeItWasNamed(t *testing.T) {
	change := func(op, images string) string { return record(op, "s.t", "", images) }
	for name, c := range map[string]struct{ lines, want []string }{
		"an insert made the duplicate": {lines: []string{
			change("insert", `"after":{"id":2,"v":3}`), change("delete", `"before":{"id":2,"v":3}`),
		}},
		"an update made the duplicate": {lines: []string{
			change("update", `"before":{"id":1,"v":1},"after":{"id":2,"v":1}`), change("delete", `"before":{"id":2,"v":2}`),
		}},
		"an update from NULL made the duplicate": {lines: []string{
			change("insert", `"after":{"id":null,"v":3}`),
			change("update", `"before":{"id":null,"v":3},"after":{"id":2,"v":3}`), change("delete", `"before":{"id":2,"v":2}`),
		}},
		"an insert was sent twice": {[]string{
			change("insert", `"after":{"id":2,"v":2}`), change("update", `"after":{"id":2,"v":3}`), change("delete", `"before":{"id":2}`),
		}, []string{"1|1"}},
		"a row left its key after an update without its old row": {[]string{
			change("update", `"after":{"id":2,"v":3}`), change("update", `"before":{"id":2},"after":{"id":3,"v":3}`),
		}, []string{"1|1", "3|3"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.deliver(declare("s.t", "", "id int64", "v int64"), change("insert", `"after":{"id":1,"v":1}`), change("insert", `"after":{"id":2,"v":2}`))
			f.deliver(append(c.lines, declare("s.t", "id", "id int64", "v int64"))...)
			h := newHouse(t, f.lake)
			if c.want != nil {
				h.merge()
				h.expect("s.t", c.want...)
				return
			}
			failures, err := h.round()
			must(t, err)
			if !errors.Is(failures["s.t"], reduce.ErrSharedKey) {
				t.Errorf("the merge says %v", failures["s.t"])
			}
		})
	}
}

// TestFirstKeyAfterRandomChanges has few ids, so that rows share them in every way before they become the key.
func TestFirstKeyAfterRandomChanges(t *testing.T) {
	forSeeds(t, 1, func(t *testing.T, seed uint64) {
		f := newFeed(t)
		var tables []*model.Table
		var records []model.Record
		for i := range 60 {
			table := model.New(fmt.Sprint("model.t", i), seed<<8+uint64(i), model.Options{IDs: 2 + i%4, Hazards: true})
			tables = append(tables, table)
			records = append(records, table.StoryOfFirstKey()...)
		}
		f.deliver(model.Lines(records, 0)...)
		h, state := newHouse(t, f.lake), f.state()
		failures, err := h.round()
		must(t, err)
		for _, table := range tables {
			if err := table.Expect().Check(state.Staleness(state.Tables[table.Name]), h.rows(table.Name), failures[table.Name]); err != nil {
				t.Errorf("%s: %v", table.Name, err)
			}
		}
	})
}
