package scaffold

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

// survey is what the first records show before they have types. It is a record.Consumer.
type survey struct {
	ctx     context.Context
	records int

	hasNullMarker, hasTombstone bool
	dayFirst, monthFirst        bool // some date can be read only so

	// Of Google Datastream's messages.
	payload     []string
	sortKeys    int
	primaryKeys []string
}

var (
	bareNullMarker = regexp.MustCompile(`(^|[,;\t|])\\N($|[,;\t|])`)
	yearLastDate   = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.]\d{4}($|[ T,]+\d\d?:\d\d)`)
)

// takeSurvey leaves it to the reading of the sample to report what is wrong with it.
func takeSurvey(ctx context.Context, src format.Source, reading flow.Reading) *survey {
	s := &survey{ctx: ctx}
	_ = format.Decode(src, &format.Config{Reading: reading, IgnoreUnknown: true}, s)
	return s
}

func (s *survey) Header(diag.Place, []record.Cell, string) error { return nil }

func (s *survey) Record(rec *record.Record) error {
	s.records++
	if s.records > sampleRows {
		return errEnough
	}
	s.hasNullMarker = s.hasNullMarker || rec.Header != "" && bareNullMarker.MatchString(rec.Raw)
	s.hasTombstone = s.hasTombstone || rec.Header == "" && rec.Raw == "null"
	for _, c := range rec.Cells {
		if m := yearLastDate.FindStringSubmatch(c.Text); m != nil {
			first, _ := strconv.Atoi(m[1])
			second, _ := strconv.Atoi(m[2])
			s.dayFirst = s.dayFirst || first > 12 && first <= 31 && second <= 12
			s.monthFirst = s.monthFirst || second > 12 && second <= 31 && first <= 12
		}
	}
	s.noteDatastream(rec.Cells)
	return s.ctx.Err()
}

// dateOrder is the one that the sample proves, or "".
func (s *survey) dateOrder() string {
	switch {
	case s.dayFirst == s.monthFirst:
		return ""
	case s.dayFirst:
		return "dmy"
	}
	return "mdy"
}

func (s *survey) noteDatastream(cells []record.Cell) {
	payload := record.Find(cells, "payload")
	if !payload.IsObject() || !record.Has(cells, "source_metadata") || !record.Has(cells, "read_method") {
		return
	}
	for _, name := range memberNames(payload.Text) {
		if !slices.Contains(s.payload, name) && len(s.payload) < record.MaxColumns {
			s.payload = append(s.payload, name)
		}
	}
	s.sortKeys = max(s.sortKeys, len(elements(cells, "sort_keys")))
	if s.primaryKeys == nil {
		s.primaryKeys = elements(cells, "source_metadata.primary_keys")
	}
}

// memberNames lists those of a JSON object, inside Kafka Connect's wrapper if it has one.
func memberNames(object string) (names []string) {
	var parser json.Parser
	members, _ := parser.Members(object, nil) // what is no object has none
	if payload, _, wrapped := json.UnwrapConnect(members); wrapped {
		members, _ = parser.Members(payload.Text, nil)
	}
	for _, member := range members {
		names = append(names, member.Name)
	}
	return names
}

// elements returns the first few of the array at a path.
func elements(cells []record.Cell, path string) (texts []string) {
	const most = 32
	var paths json.Paths
	for len(texts) < most {
		element, has := paths.Find(cells, path+"."+strconv.Itoa(len(texts)))
		if !has || element.Form == record.Undecodable {
			break
		}
		texts = append(texts, element.Text)
	}
	return texts
}
