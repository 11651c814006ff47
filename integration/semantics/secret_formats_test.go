package semantics

import (
	"fmt"
	"math/big"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/scd2c/scd2c/integration/internal/carrier"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each file has one bad row. Either its pin is no bigint, or its seq is no int while its pin is sound.
func (p *probe) typedSecretFiles() (paths []string) {
	duckdb := rig.NewDatabase(p.t, rig.DuckDB)
	for i, row := range []string{
		"1 seq, '#x' pin", "1 seq, #.5::DOUBLE pin", "1 seq, #.5::DECIMAL(9,1) pin",
		"1 seq, #0000000000000::DECIMAL(38,0) pin",
		"1 seq, {n: #} pin", "1 seq, [#] pin", "'x' seq, # pin", "NULL::INT seq, # pin",
	} {
		path := filepath.Join(p.Dir, fmt.Sprint(i, ".parquet"))
		duckdb.Exec(p.t, fmt.Sprintf("COPY (SELECT 'a' id, NULL::DATE born, %s) TO '%s'",
			strings.ReplaceAll("'#' ssn, "+row, "#", secretDigits), path))
		paths = append(paths, path)
	}
	fraction, _ := new(big.Rat).SetString(secretDigits + ".5")
	double, _ := fraction.Float64()
	paths = append(paths,
		avroSecret(p, "1", `"string"`, secretDigits+"x"),
		avroSecret(p, "1", `"double"`, double),
		avroSecret(p, "1", `{"type":"bytes","logicalType":"decimal","precision":9,"scale":1}`, fraction),
		avroSecret(p, "1", `{"type":"array","items":"string"}`, []string{secretDigits}),
		avroSecret(p, "x", `"string"`, secretDigits))
	for _, cells := range []string{
		`<c><v>1</v></c><c t="str"><v>#x</v></c>`, `<c><v>1</v></c><c><v>#.5</v></c>`,
		`<c><v>1</v></c><c><v>#e30</v></c>`,
		`<c><v>1</v></c><c><f>#+1</f><v/></c>`, `<c t="str"><v>x</v></c><c><v>#</v></c>`,
		`<c><v>1</v></c><c><v>1</v></c><c/><c><v>#</v></c>`,
	} {
		paths = append(paths, p.workbook(`<c t="str"><v>a</v></c><c><v>#</v></c>`+cells))
	}
	return paths
}

func avroSecret[T any](p *probe, seq, pinType string, pin T) string {
	var file strings.Builder
	schema := `{"type":"record","name":"row","fields":[
		{"name":"id","type":"string"},{"name":"seq","type":"string"},
		{"name":"ssn","type":"string"},{"name":"born","type":"null"},{"name":"pin","type":` + pinType + `}]}`
	encoder, err := ocf.NewEncoder(schema, &file, ocf.WithEncoderSchemaCache(&avro.SchemaCache{}))
	rig.Must(p.t, err)
	rig.Must(p.t, encoder.Encode(map[string]any{"id": "a", "seq": seq, "ssn": secretDigits, "born": nil, "pin": pin}))
	rig.Must(p.t, encoder.Close())
	p.files++
	return p.Write(fmt.Sprint(p.files, ".avro"), file.String())
}

// workbook takes the cells of one row, in which # stands for the secret digits.
func (p *probe) workbook(cells string) string {
	header := `<c t="str"><v>` + strings.ReplaceAll("id ssn seq pin born", " ", `</v></c><c t="str"><v>`) + `</v></c>`
	rows := "<row>" + header + "</row><row>" + strings.ReplaceAll(cells, "#", secretDigits) + "</row>"
	p.files++
	return p.Write(fmt.Sprint(p.files, ".xlsx"), carrier.Workbook(rows))
}

// DuckDB reads Parquet by itself, and for a server scd2c does.
func TestASecretInATypedFileIsNeverStoredOrPrinted(t *testing.T) {
	rig.Slow(t)
	probeEach(t, secretSpec, func(p *probe) {
		p.Do("run", p.csv("id,seq,ssn,pin,born|a,0,1,1,"))
		for _, path := range p.typedSecretFiles() {
			p.respec("on_bad_row", "#")
			rig.Contains(p.t, p.tries(1, "run", path), filepath.Base(path))
			p.lacksSecret("status", p.Do("status"))
			p.respec()
			rig.Contains(p.t, p.tries(0, "run", path), "1 quarantined")
		}
		p.tries(0, "show", "--quarantine")
		p.storesNoSecret()
	}, rig.DuckDB, rig.Postgres)
}
