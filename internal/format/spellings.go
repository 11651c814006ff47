package format

import (
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Spellings holds, by column, how its values have been written so far. It keeps a later input from being read
// under an assumption that an earlier one contradicts. It never changes a value. Its JSON is stored.
type Spellings map[string]record.Spelling

// inStatedZone stands for times that were converted by source.time_zone, and not on the assumption of UTC.
const inStatedZone record.Spelling = "zoned"

// OwnSpelling is that of the times that a type holds without a conversion, or "" if it holds none.
func OwnSpelling(t value.Type) record.Spelling {
	switch t.Kind {
	case value.Timestamp:
		return record.LocalTime
	case value.TimestampTZ:
		return record.OffsetTime
	}
	return ""
}

// Note takes in that a column has a value of this spelling, or refuses the input. zone is source.time_zone.
// The error is to follow the column's name and the value.
func (s Spellings) Note(column Column, now record.Spelling, zone string) error {
	name := record.NormalizeName(column.Name)
	switch {
	case now == record.DecimalComma:
		s[name] = now
	case now != record.PointOrGroup:
		return s.noteTime(name, column, now, zone)
	case s[name] == record.DecimalComma:
		return diag.Data.Errorf("%w, since the column has had decimal commas", record.ErrDecimalMark).
			WithHint("%s", convert.MarksHint)
	}
	return nil
}

func (s Spellings) noteTime(name string, column Column, now record.Spelling, zone string) error {
	const zoneHint = "set source.time_zone to the zone of the times without an offset, such as Europe/Oslo or UTC"
	before, own := s[name], OwnSpelling(column.Type)
	if before == "" && column.Inferred && zone == "" { // its type tells what the first input had
		before = own
	}
	assumedUTC := before != own && (before == record.LocalTime || before == record.OffsetTime)
	switch {
	case zone == "" && before == inStatedZone && now != own:
		return diag.Data.Errorf("would be read in UTC, though earlier times were read in source.time_zone").
			WithHint(zoneHint)
	case zone == "" && before == record.LocalTime && now == record.OffsetTime:
		return diag.Data.Errorf("has an offset from UTC, and other times in the column have none").WithHint(zoneHint)
	case zone == "" && before == record.OffsetTime && now == record.LocalTime:
		return diag.Data.Errorf("has no offset from UTC, and other times in the column have one").WithHint(zoneHint)
	case zone != "" && zone != "UTC" && assumedUTC:
		other := value.Timestamp
		if column.Type.Kind == other {
			other = value.TimestampTZ
		}
		const why = "the column's earlier times were stored as times in UTC"
		return diag.Data.Errorf("cannot be read in %s, since %s", zone, why).
			WithHint("list the column as %s and run scd2c migrate without source.time_zone, and then set that; "+
				"or reset the flow, and load its input again", other.Type())
	case zone != "" && now != own:
		s[name] = inStatedZone
	case s[name] == "":
		s[name] = now
	}
	return nil
}
