package source

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	monthName = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|(?:tem|o|em)ber)?`
	partWord  = `(?:part(?:-[mr])?|chunk|shard|split|slice|segment|piece|page|bucket)`
	// A time just after midnight, which may as well be a part's number.
	earlyTime = `(?:00\d\d|000\d\d[1-9]|000\d[1-9]0|000[1-9]00|0000\d{5})`
)

var (
	// These have a second reading: a part's number as a time, an unread zone or half of the day,
	// a month's name, and digits inside a word.
	doubtful = regexp.MustCompile(`(?:19|2\d)\d\d[-_.]?\d\d[-_.]?\d\d[-_ ]` + earlyTime + `(?:\D|$)` +
		`|T[\d:.]{6,}-[01]\d[03]0(?:\D|$)|(?i:\d[ _]?[ap]m(?:[^a-z]|$))`)
	doubtfulNumber = regexp.MustCompile(`(?i)(?:^|[^a-z])` + monthName + `[-_ ]?\d` +
		`|\d[-_ ]?` + monthName + `(?:[^a-z]|$)|^\D*\pL\d+\D`)
	// What may follow a date or time directly, if it starts with a digit. The last is how Snowflake numbers parts.
	digitsFollow = regexp.MustCompile(`^[-_. T]?\d`)
	partFollows  = regexp.MustCompile(`(?i)^[-_. ](?:\d+[-_ ]?of[-_ ]?\d+|0{8}\d{4}$|\d_\d_\d+$)`)
	numberedName = regexp.MustCompile(`(?:^|[^A-Za-z])[vV]\d+\D*$`)
	saysVersion  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:v|version|snap|snapshot)[-_= ]?(\d+)$`)
	hourAlone    = regexp.MustCompile(`(\d{4}-?\d\d-?\d\dT[0-2]\d)(Z?)$`)
	endings      = regexp.MustCompile(`(\.[A-Za-z][A-Za-z0-9]*)+$`)

	// What Spark and others put in a name to make it unique. It can hold any digits.
	writerID = regexp.MustCompile(`(?i)(?:tid-\d+-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_.c\d]*`)
	// A part's number: with a word that says so, as "2 of 5", or as BigQuery and Hive write it.
	partNumber = regexp.MustCompile(`(?i)(?:^\d{4}_|^|[^a-z])` + partWord +
		`[-_. =]?\d+(?:[-_ ]?of[-_ ]?\d+|(?:[-_]\d+)*)|\d+[-_ ]?of[-_ ]?\d+|0{8}\d{4}$|^\d{6}_\d$`)
	// DuckDB and Snowflake name parts like this, but so may a person name snapshots.
	mayBePart = regexp.MustCompile(`^(data[-_])?\d+([-_]\d+)*$`)
)

// VersionOf is at, or else what the file's name and its folders say. A part's number is never a version.
func VersionOf(path, at string) (Version, error) {
	if at != "" {
		return ParseVersion(at)
	}
	name := stem(path)
	if momentIn(name).Natural != 0 {
		return versionInName(path, name)
	}
	folders := strings.Split(filepath.ToSlash(filepath.Dir(path)), "/")
	if dayFolders.MatchString(strings.Join(folders, "/") + "/" + name) { // as in 2025/03/04.csv
		folders = append(folders, name)
	}
	rest := partNumber.ReplaceAllString(name, "_")
	dated, certain, err := folderDate(path, folders)
	if mayBePart.MatchString(name) && (dated.Natural != 0 || strings.Contains(folders[len(folders)-1], "=")) {
		rest = ""
	}
	switch numbered := digits.MatchString(rest); {
	case err != nil || certain || dated.Natural != 0 && !numbered:
		return dated, err
	case dated.Natural != 0 && !saysVersion.MatchString(rest):
		return Version{}, unclear(path)
	case numbered:
		v, err := versionInName(path, rest)
		v.Bare = v.Natural == value.BigInt
		return v, err
	}
	pairs, above := trailingPairs(folders)
	for _, folder := range append(pairs, above[max(len(above)-1, 0):]...) {
		if m := saysVersion.FindStringSubmatch(folder); m != nil {
			return versionInName(path, "v"+m[1])
		}
	}
	if rest != name {
		return Version{}, diag.Spec.Errorf("%s is named like one part of a snapshot, and a part's number is no "+
			"version", path).
			WithHint("give all the parts in one call with --at, or put each snapshot's parts in a folder such as " +
				"2025-03-04 or version=7")
	}
	return versionInName(path, name)
}

// stem is a file's name without its endings, and without what only makes it unique.
func stem(path string) string {
	name := writerID.ReplaceAllString(endings.ReplaceAllString(filepath.Base(path), ""), "")
	return hourAlone.ReplaceAllString(name, "${1}00$2")
}

// IsPartName reports whether a file is named as one part of several may be.
func IsPartName(path string) bool {
	return partNumber.MatchString(stem(path)) || mayBePart.MatchString(stem(path))
}

// hasStrayDigits reports whether digits follow a name's date or time which may be its hour, or a revision.
func hasStrayDigits(name string) bool {
	groups := momentInName.FindStringSubmatchIndex(name)
	if groups == nil {
		return false
	}
	rest := name[slices.Max(groups[2:]):]
	return digitsFollow.MatchString(rest) && !partFollows.MatchString(rest)
}

// mayBeDate reports whether a number can be read as a date that does not start with its year and month.
func mayBeDate(number string) bool {
	layouts := []string{"02012006", "01022006", "20060201"}
	switch len(number) {
	case 6:
		layouts = []string{"020106", "010206", "012006"}
	case 7:
		number = "0" + number
	case 12, 14: // with a time
		number, layouts = number[:8], layouts[:2]
	}
	return slices.ContainsFunc(layouts, func(layout string) bool {
		date, err := time.Parse(layout, number)
		return err == nil && date.Year() >= 1900 && date.Year() < 2100
	})
}

func unclear(path string) error {
	return diag.Spec.Errorf("the snapshot's version in the name %s can be read in more than one way", path).
		WithHint("give --at, or write it as in 2025-03-04 or 2025-03-04T05:06:07")
}

// versionInName is the one date, time or number in a name.
func versionInName(path, name string) (Version, error) {
	numbers := digits.FindAllString(name, -1)
	v := momentIn(name)
	if place := momentInName.FindStringIndex(name); v.Natural != 0 && momentIn(name[place[1]-1:]).Natural != 0 {
		v, numbers = Version{}, nil // two dates
	}
	isNoNumber := doubtfulNumber.MatchString(name) || len(numbers) == 1 && mayBeDate(numbers[0])
	isUnclearNumber := v.Natural == 0 && isNoNumber && !numberedName.MatchString(name)
	if doubtful.MatchString(name) || v.Natural != 0 && hasStrayDigits(name) || isUnclearNumber {
		return Version{}, unclear(path)
	}
	if len(numbers) == 1 {
		if number, err := ParseVersion(cmp.Or(strings.TrimLeft(numbers[0], "0"), "0")); err == nil {
			v.number = number.number
			v.Natural = cmp.Or(v.Natural, value.BigInt)
		}
	}
	if v.Natural == 0 {
		return v, diag.Spec.Errorf("the name %s does not tell the snapshot's version", path).
			WithHint("give --at, or put one date (2025-03-04), time or number in the name")
	}
	return v, nil
}

var (
	datedFolder = regexp.MustCompile(`^(\d{4}-\d\d-\d\d([T_ ].*)?|\d{4}[_.]?\d\d[_.]?\d\d([T_ -]?[\d:_.-]+Z?)?)$`)
	dayFolders  = regexp.MustCompile(`(?:^|/)((?:19|20)\d\d)[-/](\d\d?)/(\d\d?)(?:/(\d\d))?$`)
	monthFolder = regexp.MustCompile(`(?:^|[/=])((?:19|20)\d\d)[-/](0[1-9]|1[0-2])$`)
	calendarKey = regexp.MustCompile(`(?i)^(?:\w+_)?(?:(year|yyyy|yr|y)|(month|mon|mm|m)|(day|dd|d)` +
		`|(hour|hr|hh|h)|(minute|min))=(\d{1,4})$`)
)

// trailingPairs splits off the last folders that are named key=value.
func trailingPairs(folders []string) (pairs, above []string) {
	i := len(folders)
	for i > 0 && strings.Contains(folders[i-1], "=") {
		i--
	}
	return slices.Clone(folders[i:]), folders[:i]
}

// folderDate is the date or time in the folders nearest to a file, or the zero Version. It is certain if they
// say nothing else. One that stands among words, above a table's folder or only for a month may be that of a project.
func folderDate(path string, folders []string) (v Version, certain bool, err error) {
	v, certain, err = nearestDate(path, folders)
	if v.Natural != 0 || err != nil {
		return v, certain, err
	}
	pairs, above := trailingPairs(folders)
	if len(above) == 0 {
		return v, false, nil
	}
	last := above[len(above)-1]
	if momentIn(last).Natural != 0 {
		v, err = versionInName(path, last)
		v.number = ""
	} else if strings.TrimRight(last, "0123456789") == last {
		v, _, err = nearestDate(path, slices.Concat(above[:len(above)-1], pairs))
	}
	return v, false, err
}

func nearestDate(path string, folders []string) (v Version, certain bool, err error) {
	pairs, above := trailingPairs(folders)
	var fields [5]string // a year, a month, a day, an hour and a minute, each empty if no folder gives it
	var dates []string
	if m := dayFolders.FindStringSubmatch(strings.Join(above, "/")); m != nil {
		copy(fields[:], m[1:])
	} else if len(above) > 0 && datedFolder.MatchString(above[len(above)-1]) {
		dates = append(dates, above[len(above)-1])
	}
	for _, pair := range pairs {
		_, text, _ := strings.Cut(pair, "=")
		unescaped, _ := url.PathUnescape(text) // Hive writes a colon as %3A
		if m := calendarKey.FindStringSubmatch(pair); m != nil {
			fields[slices.IndexFunc(m[1:], func(key string) bool { return key != "" })] = text
		} else if datedFolder.MatchString(unescaped) {
			dates = append(dates, unescaped)
		}
	}
	if fields[0] != "" && fields[1] != "" && fields[2] != "" {
		dates = append(dates, fmt.Sprintf("%s-%02s-%02s", fields[0], fields[1], fields[2]))
	}
	for _, date := range dates {
		read := momentIn(date)
		disagrees := v.Natural != 0 && read.Natural != 0 && read != v
		if read.Natural == 0 && strings.Contains(date, "-") || hasStrayDigits(date) || disagrees {
			return Version{}, false, unclear(path)
		}
		v = cmp.Or(read, v)
	}
	if v.Natural == value.Date && fields[3] != "" {
		v = momentIn(fmt.Sprintf("%sT%02s:%02s", v, fields[3], fields[4]))
		if v.Natural != value.Timestamp {
			return Version{}, false, unclear(path)
		}
	}
	if v.Natural != 0 {
		return v, true, nil
	}
	if m := monthFolder.FindStringSubmatch(strings.Join(folders, "/")); m != nil {
		copy(fields[:], m[1:])
	}
	return momentIn(fmt.Sprintf("%s-%02s-01", fields[0], fields[1])), false, nil
}
