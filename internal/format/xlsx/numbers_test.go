package xlsx

import "testing"

func TestANumberIsWhatItsFormatShows(t *testing.T) {
	for _, c := range []struct{ code, saved, want string }{
		{"General", "0.30000000000000004", "0.3"},
		{"00000", "123", "00123"},
		{`0.0 "days"`, "2.5", "2.5"},
		{"dd/mm/yyyy", "45720", "2025-03-04"},
		{"yyyy-mm-dd hh:mm", "45720.5", "2025-03-04T12:00:00"},
		{"yyyy-mm-dd", "59", "1900-02-28"},
		{"yyyy-mm-dd", "60", "1900-02-29"},
		{"yyyy-mm-dd", "0", "0000-00-00"},
		{"[h]:mm", "1.5", "36:00:00"},
	} {
		if got := styleOf(c.code).number(c.saved, false).Text; got != c.want {
			t.Errorf("%s as %s is %s, want %s", c.saved, c.code, got, c.want)
		}
	}
}
