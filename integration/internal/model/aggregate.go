package model

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
)

// Group is the current rows that share some values. Its methods are SQL's
// aggregate functions; those that return a number return nil for NULL.
type Group struct {
	By   Row
	Rows []Row
}

// GroupBy groups the history's current rows that pass where, which may be nil.
// With no columns there is exactly one group, as in SQL, even of no rows. To
// group or measure by an expression, give the versions its value as a column first.
func GroupBy(history []Version, where func(Row) bool, columns ...string) (groups []Group) {
	if len(columns) == 0 {
		groups = []Group{{By: Row{}}}
	}
	for _, version := range history {
		row := version.Values
		if !version.Current || where != nil && !where(row) {
			continue
		}
		i := slices.IndexFunc(groups, func(g Group) bool { return len(differences(g.By, row, columns)) == 0 })
		if i < 0 {
			by := maps.Clone(row)
			maps.DeleteFunc(by, func(column, _ string) bool { return !slices.Contains(columns, column) })
			i, groups = len(groups), append(groups, Group{By: by})
		}
		groups[i].Rows = append(groups[i].Rows, row)
	}
	return groups
}

// Texts returns the column's values that are not NULL, in order of their bytes.
// The first and the last are the min and the max of a column of text.
func (g Group) Texts(column string) (texts []string) {
	for _, row := range g.Rows {
		if text, present := row[column]; present {
			texts = append(texts, text)
		}
	}
	slices.Sort(texts)
	return texts
}

// Count is count(column); count(*) is len(g.Rows).
func (g Group) Count(column string) int { return len(g.Texts(column)) }

// CountDistinct is count(distinct column).
func (g Group) CountDistinct(column string) int { return len(slices.Compact(g.Texts(column))) }

// Sum is exact.
func (g Group) Sum(column string) *big.Rat {
	return g.fold(column, func(a, b *big.Rat) *big.Rat { return a.Add(a, b) })
}

// Avg is exact.
func (g Group) Avg(column string) *big.Rat {
	sum := g.Sum(column)
	if sum == nil {
		return nil
	}
	return sum.Quo(sum, big.NewRat(int64(g.Count(column)), 1))
}

// Min is the least of a column of numbers.
func (g Group) Min(column string) *big.Rat {
	return g.fold(column, func(a, b *big.Rat) *big.Rat { return slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) })
}

// Max is the greatest of a column of numbers.
func (g Group) Max(column string) *big.Rat {
	return g.fold(column, func(a, b *big.Rat) *big.Rat { return slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) })
}

func (g Group) fold(column string, combine func(a, b *big.Rat) *big.Rat) (result *big.Rat) {
	for _, text := range g.Texts(column) {
		number, ok := new(big.Rat).SetString(text)
		if !ok {
			panic(fmt.Sprintf("the test measures %q, whose value %q is no number", column, text))
		}
		if result != nil {
			number = combine(result, number)
		}
		result = number
	}
	return result
}
