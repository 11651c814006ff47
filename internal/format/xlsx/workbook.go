package xlsx

import (
	"archive/zip"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Magic starts a workbook, as it does any zip archive.
const Magic = "PK\x03\x04"

var (
	errNoWorkbook = diag.Data.Errorf("the input is a zip archive, or a spreadsheet other than .xlsx").
			WithHint("unpack it, or save it as .xlsx or CSV; gzip and zstd are read as they are")
	errTooLong = diag.Data.Errorf("a row, a string or a list of styles is longer than the limit of %d MiB",
		record.MaxRecordBytes>>20).
		WithHint("save the sheet as CSV")
)

// workbook is what the sheets of a file share.
type workbook struct {
	archive *zip.Reader
	links   []link
	styles  []style
	strings sharedStrings
	err     error // the first, after which no member is read

	Properties struct {
		Date1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		OnLoad bool `xml:"fullCalcOnLoad,attr"`
	} `xml:"calcPr"`
	Sheets []sheetEntry `xml:"sheets>sheet"`
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	Link  string `xml:"id,attr"`

	member string // empty for a chart
}

func (s sheetEntry) showsCells() bool {
	return s.member != "" && (s.State == "" || s.State == "visible")
}

// link is a relationship: it leads from one member of the archive to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func openWorkbook(data io.ReaderAt, size int64) *workbook {
	archive, err := zip.NewReader(data, size)
	w := &workbook{archive: cmp.Or(archive, &zip.Reader{}), err: record.Damaged(err)}
	if w.find("_rels/.rels") != nil {
		w.readLinks("")
	}
	main := w.linked("officeDocument")
	if strings.HasSuffix(main, ".xml") {
		w.decode(main, w)
	}
	if len(w.Sheets) == 0 {
		w.fail(errNoWorkbook)
	}
	w.readLinks(main)
	for i, s := range w.Sheets {
		w.Sheets[i].member = w.target(func(l link) bool { return l.ID == s.Link && l.Type == "worksheet" })
	}
	return w
}

func (w *workbook) readLinks(name string) {
	var list struct {
		Links []link `xml:"Relationship"`
	}
	folder, file := path.Split(name)
	w.decode(folder+"_rels/"+file+".rels", &list)
	for i, l := range list.Links {
		if !path.IsAbs(l.Target) {
			l.Target = path.Join(folder, l.Target)
		}
		list.Links[i].Type, list.Links[i].Target = path.Base(l.Type), strings.TrimPrefix(l.Target, "/")
	}
	w.links = list.Links
}

// target returns the member that the first wanted link leads to, or "".
func (w *workbook) target(wanted func(link) bool) string {
	if i := slices.IndexFunc(w.links, wanted); i >= 0 {
		return w.links[i].Target
	}
	return ""
}

func (w *workbook) linked(kind string) string {
	return w.target(func(l link) bool { return l.Type == kind })
}

// sheet returns the member of the named sheet, or else of the first that is not hidden.
func (w *workbook) sheet(name string) string {
	var names []string
	for _, s := range w.Sheets {
		if s.member == "" {
			continue
		}
		if name == "" && s.showsCells() || record.NormalizeName(s.Name) == record.NormalizeName(name) {
			return s.member
		}
		names = append(names, s.Name)
	}
	if name == "" {
		w.fail(diag.Data.Errorf("the workbook shows no sheet of cells").WithHint("name a hidden one in source.sheet"))
	} else {
		w.fail(diag.Data.Errorf("the workbook has no sheet %q", name).
			WithHint("set source.sheet to one of %s", diag.Value(record.QuoteAll(names))))
	}
	return ""
}

// quotedSheets lists all the sheets for a message. Their names may be secrets.
func (w *workbook) quotedSheets() diag.Value {
	var names []string
	for _, s := range w.Sheets {
		names = append(names, s.Name)
	}
	return diag.Value(record.QuoteAll(names))
}

func (w *workbook) find(name string) *zip.File {
	isNamed := func(f *zip.File) bool { return strings.EqualFold(f.Name, name) }
	if i := slices.IndexFunc(w.archive.File, isNamed); i >= 0 {
		return w.archive.File[i]
	}
	return nil
}

func (w *workbook) fail(err error) { w.err = cmp.Or(w.err, err) }

// decode reads a whole member into a struct, as xml.Unmarshal does.
func (w *workbook) decode(name string, into any) {
	p := w.open(name)
	err := p.Decode(into)
	if err == nil {
		_, err = io.Copy(io.Discard, p) // up to the checksum
	}
	w.fail(record.Damaged(err))
}
