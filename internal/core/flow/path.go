package flow

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// The names by which a column's from reads where a record was found.
const (
	FileName       = "$file.name"
	FileNumber     = "$file.number"
	FileRow        = "$file.row"
	KafkaOffset    = "$kafka.offset"
	KafkaTimestamp = "$kafka.timestamp"
)

// PlaceNames lists them.
var PlaceNames = []string{FileName, FileNumber, FileRow, KafkaOffset, KafkaTimestamp}

// PathField is a value that a file's path gives to each of its records.
type PathField struct {
	Name  string
	Value value.Value // text
}

// Folders returns a field for each folder of the path that is named key=value, as Hive and Spark write them.
// Of two with one key, the nearer to the file counts.
func Folders(path string) (fields []PathField) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		key, text, isPair := strings.Cut(folder, "=")
		if !isPair || key == "" {
			continue
		}
		field := PathField{Name: unescapeFolder(key)}
		if text != "__HIVE_DEFAULT_PARTITION__" {
			field.Value = value.Of(unescapeFolder(text))
		}
		fields = slices.DeleteFunc(fields, func(outer PathField) bool {
			return strings.EqualFold(outer.Name, field.Name)
		})
		fields = append(fields, field)
	}
	return fields
}

func unescapeFolder(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

var digits = regexp.MustCompile(`\d+`)

// PathFields returns all that a path gives: its folders, the file's name, and the first number in that, or 0.
func PathFields(path string) []PathField {
	name := filepath.Base(path)
	number := cmp.Or(strings.TrimLeft(digits.FindString(name), "0"), "0")
	return append(Folders(path), PathField{FileName, value.Of(name)}, PathField{FileNumber, value.Of(number)})
}

// FromPath returns those of PathFields that the flow reads. Equal files hold the same events only if these are equal.
func (f *Flow) FromPath(path string) []PathField {
	return slices.DeleteFunc(PathFields(path), func(field PathField) bool {
		reads := func(c Column) bool { return f.Source.Mappings.Of(c.Name).Reads(field.Name) }
		return !slices.ContainsFunc(f.InputColumns(), reads)
	})
}

// BucketScheme starts the address of an object, which can stand where a file's path does.
const BucketScheme = "s3://"

// InBucket reports whether a path is such an address.
func InBucket(path string) bool { return strings.HasPrefix(path, BucketScheme) }

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{1,61}[A-Za-z0-9]$`)

// BucketProblem says what is wrong with an address, without quoting it, or returns "".
func BucketProblem(address string) string {
	bucket, _, _ := strings.Cut(strings.TrimPrefix(address, BucketScheme), "/")
	switch {
	case strings.ContainsAny(bucket, "@:"):
		return "cannot hold a login or a port, which come from the AWS_* variables"
	case !bucketName.MatchString(bucket):
		return "must start with a bucket's name, of 3 to 63 letters, digits, dots and hyphens"
	}
	return ""
}
