package format_test

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

// The styles of workbook, by their number.
var numberFormats = []string{
	"0",
	"14",
	"22",
	"21",
	"46",
	`d\.m\.yyyy`,
	`0.00&quot; days&quot;;[Red]0`,
	"00000",
	`[$-409]h:mm\ AM/PM`,
}

// workbook writes a hidden sheet, and then the sheet Data with these rows. The zip stores them as they are,
// but for edits: pairs of a text and its replacement.
func workbook(t testing.TB, properties, rows string, edits ...string) string {
	link := func(id, kind, target string) string {
		return fmt.Sprintf(
			`<Relationship Id=%q Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s" `+
				`Target=%q/>`,
			id,
			kind,
			target,
		)
	}
	var custom, styles string
	for i, id := range numberFormats {
		if len(id) > 2 {
			custom, id = custom+fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, 164+i, id), fmt.Sprint(164+i)
		}
		styles += `<xf numFmtId="` + id + `"/>`
	}
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"_rels/.rels": "<Relationships>" + link("1", "officeDocument", "xl/workbook.xml") + "</Relationships>",
		"xl/workbook.xml": `<workbook xmlns:r="r"><workbookPr ` + properties +
			`/><sheets><sheet name="Old" state="hidden" r:id="1"/><sheet name="Data" r:id="2"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": "<Relationships>" + link("1", "worksheet", "a.xml") + link("2", "worksheet",
			"/xl/b.xml") +
			link("3", "styles", "styles.xml") + link("4", "sharedStrings", "strings.xml") + "</Relationships>",
		"xl/styles.xml": "<styleSheet><numFmts>" + custom + "</numFmts><cellXfs>" + styles + "</cellXfs></styleSheet>",
		"xl/strings.xml": `<sst><si><t/></si><si><r><rPr><b/></rPr><t>a &amp;</t></r><r><t xml:space="preserve"> ` +
			`b_x000D_</t></r><rPh><t>no</t></rPh></si></sst>`,
		"xl/a.xml": "<worksheet><sheetData>" + textRow("id", "v") + textRow("9", "old") + "</sheetData></worksheet>",
		"xl/b.xml": "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
	} {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err == nil {
			_, err = io.WriteString(w, strings.NewReplacer(edits...).Replace(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func textRow(texts ...string) string {
	return `<row><c t="inlineStr"><is><t>` + strings.Join(
		texts,
		`</t></is></c><c t="inlineStr"><is><t>`,
	) + `</t></is></c></row>`
}

func TestWorkbookCells(t *testing.T) {
	for _, c := range []struct{ cell, typeName, want string }{
		{`t="s"><v>1</v>`, "text", "a & b\r"},
		{`t="b"><v>0</v>`, "boolean", "false"},
		{`><v>9007199254740993</v>`, "bigint", "9007199254740993"},
		{`><f>0.1+0.2</f><v>0.30000000000000004</v>`, "decimal(18,6)", "0.300000"},
		{`t="str"><f>A1</f><v>007</v>`, "text", "007"},
		{`t="str"><f>""</f><v></v>`, "text", "NULL"},
		{`><f>1+1</f><v/>`, "text", "NULL bad line 2 …has no saved value…"},
		{`t="e"><f>1/0</f><v>#DIV/0!</v>`, "text", `NULL bad line 2 …holds the error "#DIV/0!"…source.null…`},
		{`s="1"><v>45720</v>`, "date", "2025-03-04"},
		{`s="1"><v>45720.5</v>`, "timestamp", "2025-03-04T12:00:00"},
		{`s="1"><v>59</v>`, "date", "1900-02-28"},
		{`s="1"><v>60</v>`, "date", "NULL bad …no such day…"},
		{`s="1"><v>61</v>`, "date", "1900-03-01"},
		{`s="1"><v>0</v>`, "date", "NULL bad …source.out_of_range…"},
		{`s="2"><v>45720.212581018517</v>`, "timestamp", "2025-03-04T05:06:07"},
		{`s="3"><v>0.21258101851851852</v>`, "time", "05:06:07"},
		{`s="4"><v>1.5</v>`, "text", "36:00:00"},
		{`s="5"><v>45720</v>`, "date", "2025-03-04"},
		{`s="6"><v>3</v>`, "bigint", "3"},
		{`s="7"><v>123</v>`, "text", "00123"},
		{`s="8"><v>0.75</v>`, "time", "18:00:00"},
		{`t="d"><v>2025-03-04T05:06:07</v>`, "timestamp", "2025-03-04T05:06:07"},
	} {
		src, columns := source(
			"-",
			workbook(t, "", textRow("id", "v")+`<row><c><v>1</v></c><c `+c.cell+`</c></row>`),
		), "id bigint; v "+c.typeName
		expect(t, inferred(format.Config{}, src), columns)
		expect(t, transcript(src, config(t, columns, flow.Reading{})), "1|"+c.want)
	}
	one := func(properties, cell, typeName string, reading flow.Reading) string {
		return transcript(
			source("-", workbook(t, properties, textRow("v")+"<row><c "+cell+"</c></row>")),
			config(t, "v "+typeName, reading),
		)
	}
	expect(t, one(`date1904="1"`, `s="1"><v>44258</v>`, "date", flow.Reading{}), "2025-03-04")
	expect(t, one("", `><v>1.2345678901234568E+17</v>`, "bigint", flow.Reading{}), "NULL bad …keeps only 15 digits…")
	expect(t, one("", `><v>45720</v>`, "date", flow.Reading{}), "NULL bad …does not show which date…")
	expect(t, one("", `t="e"><v>#N/A</v>`, "int", flow.Reading{Null: new("#N/A")}), "NULL")
}

func TestWorkbookLayout(t *testing.T) {
	header, first := textRow("id", "v"), textRow("1", "a")
	for _, c := range []struct {
		reading    flow.Reading
		rows, want string
	}{
		{flow.Reading{}, header + `<row/><row><c t="s"><v>0</v></c><c s="1"/></row>` + first + header +
			textRow("2"), "1|a\n2|NULL"},
		{flow.Reading{}, textRow("Parts") + textRow("", "id", "v") +
			`<row r="7"><c r="B7" t="str"><v>x</v></c></row>`, "warning: -:2: …title\nNULL|NULL bad line 7 …"},
		{flow.Reading{}, header + textRow("1", "a", "", "note"), `1|NULL bad line 2 [1]: column D holds "note"…`},
		{flow.Reading{}, header + first + textRow("Total"), "1|a\nNULL|NULL bad line 3 …row of totals…"},
		{flow.Reading{}, "", ""},
		{flow.Reading{}, textRow("Notes"), `error: -:1: missing column …set source.sheet to one of "Old", "Data"`},
		{flow.Reading{Headerless: true}, first, "1|a"},
		{flow.Reading{Sheet: "old"}, header + first, "9|old"},
		{flow.Reading{Sheet: "Dta"}, header,
			"error: -: the workbook has no sheet \"Dta\"\nhint: set source.sheet to one of \"Old\", \"Data\""},
		{flow.Reading{Format: flow.CSV}, header, "error: -: the input is an .xlsx workbook, not csv…"},
		{flow.Reading{}, header + `<row><c t="s"><v>2</v></c></row>`, "error: -:2: the input is cut short or damaged…"},
		{flow.Reading{}, header + `<row><c r="XFD2"><v>2</v></c></row>`, "error: -:2: …limit of 4096 columns…"},
		{flow.Reading{}, header + `<row>`, "error: …cut short or damaged…"},
	} {
		expect(t, transcript(source("-", workbook(t, "", c.rows)), config(t, "id int; v text", c.reading)), c.want)
	}
	flipped := strings.Replace(workbook(t, "", header+textRow("1", "right")), "right", "wrong", 1)
	expect(t, transcript(source("-", flipped), config(t, "id int; v text", flow.Reading{})), "error: …checksum error…")
}

// The quarantine keeps a row's Record, which may be read again.
func TestARecordThatLostAValueStaysBad(t *testing.T) {
	cfg := config(t, "id int; v text", flow.Reading{})
	for content, want := range map[string]string{
		workbook(t, "", textRow("id", "v")+`<row><c><v>1</v></c><c s="1"><v>45720</v></c></row>`): "1|2025-03-04",
		workbook(t, "", textRow("id", "v")+`<row><c><v>1</v></c><c t="e"><v>#REF!</v></c></row>`): "NULL|NULL bad …",
		avroFile(t, idAndText, "null", avroRow{"id": 1, "v": "a"}):                                "1|a",
		avroFile(t, idAndText, "null", avroRow{"id": 1, "v": "\xff"}):                             "NULL|NULL bad …",
	} {
		var kept string
		if err := format.Read(
			t.Context(),
			source("-", content),
			cfg,
			func(row *format.Row) error { kept = row.Record(); return nil },
		); err != nil {
			t.Fatal(err)
		}
		expect(t, transcript(source("a.jsonl", kept), cfg), want)
	}
}

func TestWhatAWorkbookSaysBesideItsCells(t *testing.T) {
	header, merged := textRow("id", "v"), `</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>`
	formula := header + `<row><c><v>1</v></c><c><f>A2*0</f><v>0</v></c></row>`
	for _, c := range []struct {
		rows, sheet string
		edits       []string
		want        string
	}{
		{formula, "", nil, "1|0"},
		{formula, "", []string{"</sheets>", `</sheets><calcPr fullCalcOnLoad="1"/>`},
			"1|NULL bad line 2 …no saved value…"},
		{header + textRow("1", "a") + textRow("2") + textRow("3"), "", []string{"</sheetData>", merged},
			"1|a\n2|a\n3|NULL"},
		{header + textRow("1", "a"), "", []string{`state="hidden"`, ""},
			`error: …"Data" has the same header…source.sheet…`},
		{header + textRow("1", "a"), "Data", []string{`state="hidden"`, ""}, "1|a"},
		{textRow("note", "by") + textRow("1", "a"), "", []string{`state="hidden"`, ""}, "9|old"},
	} {
		src := source("a.xlsx", workbook(t, "", c.rows, c.edits...))
		expect(t, transcript(src, config(t, "id int; v text", flow.Reading{Sheet: c.sheet})), c.want)
	}
}
