package star

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// at gives a key's values on a day, or nil.
func (in *Input) at(id string, day int) model.Row {
	var last Event
	key, err := strconv.Atoi(id)
	for _, e := range in.Events {
		if err == nil && e.ID == key && e.Day <= day && e.Day > last.Day {
			last = e
		}
	}
	return last.Values
}

func (in *Input) ids() (ids []string) {
	for _, e := range in.Events {
		ids = append(ids, strconv.Itoa(e.ID))
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// withoutNulls takes out the cells that are empty.
func withoutNulls(row model.Row) model.Row {
	maps.DeleteFunc(row, func(_, cell string) bool { return cell == "" })
	return row
}

// joined gives what Dimension selects for a customer on a day, or nil.
func (s *Star) joined(id string, day int) model.Row {
	c := s.Customers.at(id, day)
	if c == nil {
		return nil
	}
	return withoutNulls(model.Row{
		"name": c["name"], "city": s.Addresses.at(c["address_id"], day)["city"],
		"price": s.Plans.at(c["plan_id"], day)["price"],
	})
}

// WantedDim joins the events on each day on which there is one.
func (s *Star) WantedDim() (rows []model.Row) {
	var days []int
	for _, e := range slices.Concat(s.Customers.Events, s.Addresses.Events, s.Plans.Events) {
		days = append(days, e.Day)
	}
	slices.Sort(days)
	for _, id := range s.Customers.ids() {
		var versions []model.Row
		var held model.Row
		var firstCity, lastName, city, previousCity string
		for _, day := range days {
			now := s.joined(id, day)
			if maps.Equal(now, held) {
				continue
			} else if held != nil {
				versions[len(versions)-1]["__END_AT"] = strconv.Itoa(day)
			}
			if held = now; now == nil {
				continue
			}
			if now["city"] != city {
				city, previousCity = now["city"], city
			}
			if lastName = now["name"]; firstCity == "" {
				firstCity = city
			}
			version := maps.Clone(now)
			version["id"], version["__START_AT"], version["previous_city"] = id, strconv.Itoa(day), previousCity
			versions = append(versions, version)
		}
		for _, version := range versions {
			version["first_city"], version["last_name"] = firstCity, lastName
			rows = append(rows, withoutNulls(version))
		}
	}
	return rows
}

func (s *Star) WantedFacts() (rows []model.Row) {
	for _, id := range s.Orders.ids() {
		if order := s.Orders.at(id, math.MaxInt); order != nil {
			placed, err := strconv.Atoi(order["placed"])
			rig.Must(s.T, err)
			customer := s.joined(order["customer_id"], placed)
			rows = append(rows, withoutNulls(model.Row{"id": id, "name": customer["name"], "city": customer["city"]}))
		}
	}
	return rows
}

// Shown returns no rows for a flow that has no batch.
func (s *Star) Shown(f *rig.Flow) []string {
	s.T.Helper()
	r := f.Try("show", "--format", "jsonl")
	if !strings.Contains(r.Stderr, "has no batch") {
		rig.Exits(s.T, r, 0)
	}
	return model.Lines(rig.ParseRows(s.T, r.Stdout))
}

// Check compares the dimension and the facts with the events.
func (s *Star) Check() {
	s.T.Helper()
	rig.EqualRows(s.T, "the dimension", s.Dim.Rows(), s.WantedDim())
	rig.EqualRows(s.T, "the facts", s.Fact.Rows(), s.WantedFacts())
}

// CheckOutputs compares the dimension and its Outputs with the rows that it should have.
func (s *Star) CheckOutputs(rows []model.Row) {
	s.T.Helper()
	names := map[string][]string{}
	for _, row := range rows {
		if row["__END_AT"] == "" {
			names[row["city"]] = append(names[row["city"]], row["name"])
		}
	}
	var groups []model.Row
	for city, of := range names {
		group := model.Row{"city": city, "people": fmt.Sprint(len(of)), "top": slices.Max(of)}
		groups = append(groups, withoutNulls(group))
	}
	rig.EqualRows(s.T, "the dimension", s.Dim.Rows(), rows)
	rig.EqualRows(s.T, "the aggregate", s.Dim.Rows("dim_cities"), groups)
	rig.EqualRows(s.T, "the sink audit", s.Dim.SinkRows("audit"), rows)
	rig.EqualRows(s.T, "the sink totals", s.Dim.SinkRows("totals"), groups)
}
