package xlsx

import (
	"archive/zip"
	"encoding/xml"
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
}

func (s sheetEntry) shown() bool { return s.State == "" || s.State == "visible" }

// link is a relationship: it leads from one member of the archive to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func openWorkbook(data io.ReaderAt, size int64) (*workbook, error) {
	archive, err := zip.NewReader(data, size)
	if err != nil {
		return nil, record.Damaged(err)
	}
	w := &workbook{archive: archive}
	if w.find("_rels/.rels") == nil {
		return nil, errNoWorkbook
	}
	w.links, err = w.linksOf("")
	if err != nil {
		return nil, err
	}
	main := w.linked("officeDocument")
	if !strings.HasSuffix(main, ".xml") {
		return nil, errNoWorkbook
	}
	if err := w.decode(main, w); err != nil {
		return nil, err
	}
	if len(w.Sheets) == 0 {
		return nil, errNoWorkbook
	}
	w.links, err = w.linksOf(main)
	return w, err
}

func (w *workbook) linksOf(name string) ([]link, error) {
	var list struct {
		Links []link `xml:"Relationship"`
	}
	folder, file := path.Split(name)
	err := w.decode(folder+"_rels/"+file+".rels", &list)
	for i, l := range list.Links {
		if !path.IsAbs(l.Target) {
			l.Target = path.Join(folder, l.Target)
		}
		list.Links[i].Type, list.Links[i].Target = path.Base(l.Type), strings.TrimPrefix(l.Target, "/")
	}
	return list.Links, err
}

// linked returns the name of the member of a type, or "".
func (w *workbook) linked(kind string) string {
	if i := slices.IndexFunc(w.links, func(l link) bool { return l.Type == kind }); i >= 0 {
		return w.links[i].Target
	}
	return ""
}

// sheet returns the member of the named sheet, or else of the first that is not hidden.
func (w *workbook) sheet(name string) (string, error) {
	var names []string
	for _, s := range w.Sheets {
		i := slices.IndexFunc(w.links, func(l link) bool { return l.ID == s.Link && l.Type == "worksheet" })
		if i < 0 { // a chart
			continue
		}
		if name == "" && s.shown() || record.NormalizeName(s.Name) == record.NormalizeName(name) {
			return w.links[i].Target, nil
		}
		names = append(names, s.Name)
	}
	if name == "" {
		return "", diag.Data.Errorf("the workbook shows no sheet of cells").
			WithHint("name a hidden one in source.sheet")
	}
	return "", diag.Data.Errorf("the workbook has no sheet %q", name).
		WithHint("set source.sheet to one of %s", diag.Value(record.QuoteAll(names)))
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

// member reads the XML of one file in the archive.
type member struct {
	*xml.Decoder
	file   io.ReadCloser
	budget int // how many more bytes may be read before next is called again
}

func (w *workbook) open(name string) (*member, error) {
	entry := w.find(name)
	if entry == nil {
		return nil, record.Damaged(diag.Data.Errorf("the workbook lacks %s", diag.Quote(name)))
	}
	file, err := entry.Open()
	if err != nil {
		return nil, record.Damaged(err)
	}
	p := &member{file: file, budget: record.MaxRecordBytes}
	p.Decoder = xml.NewDecoder(p)
	return p, nil
}

// Read bounds what the XML decoder can gather in memory.
func (p *member) Read(buffer []byte) (int, error) {
	if p.budget <= 0 {
		return 0, errTooLong
	}
	n, err := p.file.Read(buffer)
	p.budget -= n
	return n, err
}

func (p *member) close() { _ = p.file.Close() } // it was only read

// next moves to the next element of a name. It returns io.EOF only once the archive's checksum has been checked.
func (p *member) next(name string) (xml.StartElement, error) {
	for {
		p.budget = record.MaxRecordBytes
		token, err := p.Token()
		if start, ok := token.(xml.StartElement); err != nil || ok && start.Name.Local == name {
			return start, err
		}
	}
}

// decode reads a whole member into a struct, as xml.Unmarshal does.
func (w *workbook) decode(name string, into any) error {
	p, err := w.open(name)
	if err != nil {
		return err
	}
	defer p.close()
	err = p.Decode(into)
	if err == nil {
		_, err = io.Copy(io.Discard, p) // up to the checksum
	}
	return record.Damaged(err)
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
