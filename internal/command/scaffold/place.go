package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
)

// This file has what the spec takes from where the sample was found: its folders, its name, and its place in a topic.

var countsUnpadded = regexp.MustCompile(`^\D*(0|[1-9]\d{0,4})\D*$`)

// orderByArrival adds the order in which the rows were written to the sequence, and reports whether the source has one.
func (d *draft) orderByArrival() bool {
	switch {
	case d.source.Kafka != nil:
		// The offset alone would not do: when a topic gets more partitions, a key moves to another.
		d.sequence = append(d.sequence, d.addPlace("kafka_timestamp", value.TimestampTZ, flow.KafkaTimestamp),
			d.addPlace("kafka_offset", value.BigInt, flow.KafkaOffset))
	case len(d.source.Files) > 0:
		if countsUnpadded.MatchString(path.Base(d.sampleName)) { // by name, 10 would come before 9
			d.sequence = append(d.sequence, d.addPlace("file_number", value.BigInt, flow.FileNumber))
		}
		d.sequence = append(d.sequence, d.addPlace("file_name", value.Text, flow.FileName),
			d.addPlace("file_row", value.BigInt, flow.FileRow))
	default:
		return false
	}
	d.inArrivalOrder = true
	return true
}

func (d *draft) addPlace(name string, kind value.Kind, from string) string {
	for d.index(name) >= 0 {
		name = "_" + name
	}
	i := d.addColumn(name, kind.Type())
	d.columns[i].from = from
	return name
}

// addFolders lists the sample's key=value folders as columns. In snapshots they are the scope, and so part of the key.
func (d *draft) addFolders() {
	var parts []string
	for _, folder := range flow.Folders(d.sampleName) {
		if format.IsDelivery(folder, d.source.Snapshots) {
			if !d.source.Snapshots && d.index(folder.Name) < 0 {
				d.notef("The folder %s seems to say when the file came. To keep it, list it under columns.",
					folder.Name)
			}
			continue
		}
		if d.index(folder.Name) < 0 {
			d.columns = append(d.columns,
				column{Column: value.Column{Name: folder.Name, Type: folderType(folder)}, guessed: true})
			for i := range d.rows {
				d.rows[i] = append(d.rows[i], folder.Value)
			}
		}
		parts = append(parts, d.columns[d.index(folder.Name)].Name)
	}
	others := slices.DeleteFunc(slices.Clone(parts), func(name string) bool { return slices.Contains(d.keys, name) })
	switch {
	case d.source.Snapshots && len(parts) > 0:
		d.keys = append(others, d.keys...)
		if d.source.Marker == "" {
			d.scope = parts
		}
	case len(others) > 0 && !d.keysAreKnown:
		d.notef("One folder cannot tell whether %s is part of the key. "+
			"If two folders can hold different rows with one key, add it to keys.",
			strings.Join(others, ", "))
	}
}

func folderType(folder flow.PathField) value.Type {
	if isWholeNumber(folder.Value.Text) {
		return value.BigInt.Type()
	}
	if _, err := value.Parse(folder.Value.Text, value.Date.Type()); err == nil {
		return value.Date.Type()
	}
	return value.Text.Type()
}

var (
	dateInAName = regexp.MustCompile(`(19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d([-_T]?\d+)*`)
	partName    = regexp.MustCompile(`^(part|data|[0-9a-f]{6})`)
	tableFolder = regexp.MustCompile(`(?i)^(table|topic|entity|dataset|schema|db|database|env)=`)
)

// allPartitions turns the path of one file of a partitioned export into a pattern for all of them.
func allPartitions(file string) string {
	parts := strings.Split(file, "/")
	last := len(parts) - 1
	for i := last - 1; i >= 0 && strings.Contains(parts[i], "=") && !tableFolder.MatchString(parts[i]); i-- {
		key, _, _ := strings.Cut(parts[i], "=")
		parts[i] = key + "=*"
		if partName.MatchString(parts[last]) {
			parts[last] = "*" + path.Ext(file)
		}
	}
	return strings.Join(parts, "/")
}

// laterFiles returns a pattern for the files that differ from the one sample in the date of their name, or "".
func laterFiles(files []string) string {
	if len(files) != 1 || strings.Contains(files[0], "*") {
		return ""
	}
	folder, name := path.Split(files[0])
	if !dateInAName.MatchString(name) {
		return ""
	}
	return folder + dateInAName.ReplaceAllString(name, "*")
}
