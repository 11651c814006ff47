package program

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Span is the batches from First to Last.
type Span struct{ First, Last int64 }

// Batches is a set of batch numbers, as spans in order that do not touch.
type Batches []Span

// ParseBatches reads a list such as 2,5-7.
func ParseBatches(text string) (set Batches, err error) {
	for item := range strings.SplitSeq(text, ",") {
		from, to, isSpan := strings.Cut(strings.TrimSpace(item), "-")
		if !isSpan {
			to = from
		}
		first, firstErr := strconv.ParseInt(from, 10, 63)
		last, lastErr := strconv.ParseInt(to, 10, 63)
		if firstErr != nil || lastErr != nil || first < 1 || last < first {
			return nil, diag.Data.Errorf("%q is no batch number, nor a range such as 5-7", item)
		}
		set = set.With(Span{first, last})
	}
	return set, nil
}

// String is what ParseBatches reads.
func (b Batches) String() string {
	items := make([]string, len(b))
	for i, s := range b {
		items[i] = strconv.FormatInt(s.First, 10)
		if s.Last > s.First {
			items[i] += "-" + strconv.FormatInt(s.Last, 10)
		}
	}
	return strings.Join(items, ",")
}

// With is the set together with more spans.
func (b Batches) With(more ...Span) (union Batches) {
	all := slices.Concat(b, more)
	slices.SortFunc(all, func(x, y Span) int { return cmp.Compare(x.First, y.First) })
	for _, s := range all {
		if last := len(union) - 1; last >= 0 && s.First <= union[last].Last+1 {
			union[last].Last = max(union[last].Last, s.Last)
		} else {
			union = append(union, s)
		}
	}
	return union
}

// Add is the set together with more batches.
func (b Batches) Add(batches ...int64) Batches {
	spans := make([]Span, len(batches))
	for i, batch := range batches {
		spans[i] = Span{batch, batch}
	}
	return b.With(spans...)
}

// Has reports whether a batch is in the set.
func (b Batches) Has(batch int64) bool { return b.Meets(Span{batch, batch}) }

// Meets reports whether any batch of a span is in the set.
func (b Batches) Meets(other Span) bool {
	return slices.ContainsFunc(b, func(s Span) bool { return s.First <= other.Last && other.First <= s.Last })
}

// First is the lowest number of a set that is not empty.
func (b Batches) First() int64 { return b[0].First }

// Last is the highest number, or 0 if there is none.
func (b Batches) Last() int64 {
	if len(b) == 0 {
		return 0
	}
	return b[len(b)-1].Last
}

// Holds is the condition that a batch is in the span.
func (s Span) Holds(batch ir.Expr) ir.Expr {
	if s.First == s.Last {
		return batch.Eq(ir.Int(s.First))
	}
	return ir.Test(ir.OpBetween, batch, ir.Int(s.First), ir.Int(s.Last))
}

// Holds is the condition that a batch is in the set.
func (b Batches) Holds(batch ir.Expr) ir.Expr {
	terms := make([]ir.Expr, len(b))
	for i, s := range b {
		terms[i] = s.Holds(batch)
	}
	return ir.Or(terms...)
}

// BatchNumber is that of the batch that is being applied.
var BatchNumber = ir.Var("batch", ir.BigInt)

// NextBatch sets it.
func NextBatch(ledger *ir.Table) ir.Let {
	return ir.AssignTotal(BatchNumber, ledger.Rows(), ir.Plus(ir.Max(schema.LedgerBatch).Else(ir.Int(0)), ir.Int(1)))
}
