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
	case d.topic.Name != "":
		// The offset alone would not do: when a topic gets more partitions, a key moves to another.
		d.orderByPlace("kafka_timestamp", value.TimestampTZ, flow.KafkaTimestamp)
		d.orderByPlace("kafka_offset", value.BigInt, flow.KafkaOffset)
	case len(d.source.Files) > 0:
		if countsUnpadded.MatchString(path.Base(d.sampleName)) { // by name, 10 would come before 9
			d.orderByPlace("file_number", value.BigInt, flow.FileNumber)
		}
		d.orderByPlace("file_name", value.Text, flow.FileName)
		d.orderByPlace("file_row", value.BigInt, flow.FileRow)
	}
	return d.inArrivalOrder
}

func (d *draft) orderByPlace(name string, kind value.Kind, from string) {
	for d.called(name) != nil {
		name = "_" + name
	}
	d.addColumn(name, kind).from = from
	d.sequence, d.inArrivalOrder = append(d.sequence, name), true
}

// addFolders lists the sample's key=value folders as columns. In snapshots they are the scope, and so part of the key.
func (d *draft) addFolders() {
	var scope []string
	for _, folder := range flow.Folders(d.sampleName) {
		switch isNew := d.called(folder.Name) == nil; {
		case format.IsDelivery(folder, d.source.Snapshots):
			if isNew && !d.source.Snapshots {
				d.notef("The folder %s seems to say when the file came. To keep it, list it under columns.",
					folder.Name)
			}
			continue
		case isNew:
			added := value.Column{Name: folder.Name, Type: folderType(folder)}
			cells := slices.Repeat([]value.Value{folder.Value}, d.rows)
			d.columns = append(d.columns, &column{Column: added, cells: cells, guessed: true})
		}
		scope = append(scope, d.called(folder.Name).Name)
	}
	others := slices.DeleteFunc(slices.Clone(scope), func(name string) bool { return slices.Contains(d.keys, name) })
	switch {
	case d.source.Snapshots:
		d.keys = append(others, d.keys...)
		if d.source.Marker == "" {
			d.scope = scope
		}
	case len(others) > 0 && !d.keysAreKnown:
		d.notef("One folder cannot tell whether %s is part of the key. "+
			"If two folders can hold different rows with one key, add it to keys.", strings.Join(others, ", "))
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
	steps := strings.Split(file, "/")
	last := len(steps) - 1
	for i := last - 1; i >= 0 && strings.Contains(steps[i], "=") && !tableFolder.MatchString(steps[i]); i-- {
		key, _, _ := strings.Cut(steps[i], "=")
		steps[i] = key + "=*"
		if partName.MatchString(steps[last]) {
			steps[last] = "*" + path.Ext(file)
		}
	}
	return strings.Join(steps, "/")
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
