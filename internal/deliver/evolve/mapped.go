package evolve

import (
	"reflect"
	"slices"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// This file compares a run's mappings with those that made the lake's tables. That is done at a source table's changes,
// and not at the start, since runs with different sources and configs may take turns on one lake.
// A source with a catalog needs none of it, because it copies a table again when its mappings change.

// remapping is what a change does to one table's record of its mappings. It takes effect only if the change packs.
type remapping struct {
	status *tracked
	mapped table.Mapped
	// stale is set if the table is stale from this change on.
	stale *change.Staleness
	// forgets says that an excluded column is gone. The plans that were made while it was there must not be used again.
	forgets bool
}

// mappingOf returns a route's mappings, which are zero if none matches.
func mappingOf(route change.Route) change.Mapping {
	if route.Mapping == nil {
		return change.Mapping{}
	}
	return *route.Mapping
}

// mappedBefore returns how a source table has been mapped onto a table so far.
func (c *Catalog) mappedBefore(target, source string) table.Mapped {
	if m, known := c.track(target).MappedFrom(source); known {
		return m
	}
	// A refresh starts from a blank status, but what is known of excluded columns outlasts it.
	m, known := c.config.StatusOf(target).MappedFrom(source)
	m.State = table.OnlyDeclared
	if known {
		m.State = table.Emptied
	}
	return m
}

// remap works out what a change means for the record of each table that its source feeds, or has fed.
// source is the change's layout with its declaration. The error is a [Halt].
func (d *draft) remap(source *change.Layout, routes []change.Route, ch *change.Change) (all []remapping, _ error) {
	if source.Lineage != nil {
		return nil, nil
	}
	c, name := d.catalog, feedOf(d.from, source).Source
	for _, route := range routes {
		target, mapping := route.Layout.Name.String(), mappingOf(route)
		before := c.mappedBefore(target, name)
		r := remapping{status: c.track(target), mapped: before}
		r.mapped.State = table.InUse
		r.mapped.Rules = mapping.Rules
		switch {
		case before.State == table.Abandoned:
			r.stale = altered("it has missed changes of " + name + " while no mapping led to it")
		case before.State == table.InUse && before.Rules != mapping.Rules:
			r.stale = altered("a filter, rename or lookup of " + name + " has changed, and the older rows went by the earlier one")
		case before.State == table.OnlyDeclared && c.hasOlderRows(name, source.Name, target):
			r.stale = &change.Staleness{Kind: ps.StaleIncomplete, Reason: "it lacks the rows that " + name + " had before a mapping led to it"}
		}
		if !d.truncating {
			if err := d.followExclusions(&r, before, source, mapping, ch); err != nil {
				return nil, err
			}
			d.dropExcluded(route, name)
		}
		d.followHashes(&r, before, route)
		all = append(all, r)
	}
	return append(all, c.abandoned(name, source.Name, routes)...), nil
}

func altered(reason string) *change.Staleness {
	return &change.Staleness{Kind: ps.StaleAltered, Reason: reason}
}

// targetsOf returns the tables that the lake had a record of for a source table when the run began.
func (c *Catalog) targetsOf(source string) []string {
	if c.formerTargets == nil {
		c.formerTargets = map[string][]string{}
		for _, t := range c.config.Tables {
			for _, m := range c.config.StatusOf(t.Name()).Mappings {
				c.formerTargets[m.Source] = append(c.formerTargets[m.Source], t.Name())
			}
		}
	}
	return c.formerTargets[source]
}

// hasOlderRows reports whether a source table has had changes that went to other tables than target.
func (c *Catalog) hasOlderRows(source string, own change.TableName, target string) bool {
	if c.refreshing {
		return false
	}
	for _, other := range c.targetsOf(source) {
		state := c.mappedBefore(other, source).State
		if other != target && (state == table.InUse || state == table.Abandoned) {
			return true
		}
	}
	// A target of a lake in log format 1 may have been there all along, with no row that has passed its filter.
	if !c.hasUnrecordedRows(own.String()) {
		return false
	}
	return !slices.ContainsFunc(c.config.Tables, func(t *table.Table) bool { return t.Name() == target })
}

// hasUnrecordedRows reports whether a table has rows from log format 1, and no record of its mappings yet.
// Its source is then taken to be the table of the same name.
func (c *Catalog) hasUnrecordedRows(name string) bool {
	if c.tables[name] == nil {
		return false
	}
	status := c.track(name)
	return len(status.Mappings) == 0 && slices.Contains(status.Feeds, table.Feed{})
}

// abandoned returns a remapping for each table that a source has fed, and that this change does not go to.
func (c *Catalog) abandoned(source string, own change.TableName, routes []change.Route) (all []remapping) {
	targets := c.targetsOf(source)
	if c.hasUnrecordedRows(own.String()) && !c.wasMapped(routes) {
		targets = append(slices.Clip(targets), own.String())
	}
	for _, target := range targets {
		m := c.mappedBefore(target, source)
		isRouted := slices.ContainsFunc(routes, func(r change.Route) bool { return r.Layout.Name.String() == target })
		if isRouted || m.State == table.Abandoned || m.State == table.OnlyDeclared && c.track(target).Empty() {
			continue
		}
		m.State = table.Abandoned
		stale := altered("it misses the changes of " + source + ", which is left out or mapped to another table")
		stale.Cure = "take it as it is with --accept-stale NAME, or have it delivered again and " + table.RefreshCure(target)
		all = append(all, remapping{status: c.track(target), mapped: m, stale: stale})
	}
	return all
}

// wasMapped reports whether one of the routes leads to a table that has rows from log format 1.
// The source may then never have fed the table of its own name.
func (c *Catalog) wasMapped(routes []change.Route) bool {
	return slices.ContainsFunc(routes, func(r change.Route) bool { return !c.config.StatusOf(r.Layout.Name.String()).Empty() })
}

// keepRemappings adds to the update what has changed in the tables' records.
func (c *Catalog) keepRemappings(all []remapping, update *Update) {
	for _, r := range all {
		if stored, known := r.status.MappedFrom(r.mapped.Source); !known || !reflect.DeepEqual(stored, r.mapped) {
			r.status.record(update, table.Event{Kind: table.Remapped, Mapped: &r.mapped})
		}
		if r.stale != nil {
			r.status.notice(update, r.stale)
		}
		if r.forgets {
			c.plans.retire(r.status.name)
		}
	}
}
