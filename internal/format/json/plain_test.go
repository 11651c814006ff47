package json

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/format/record"
)

const plainSample = `{"a":"é","":{"c":{},"d":-0.50},"e":null,"f":true,"g":false,"h":10,"a":""}`

func agreesWithTheLibrary(t *testing.T, text string) {
	t.Helper()
	var parser Parser
	got, err := parser.Members(text, nil)
	want, wantErr := parser.parse(text, '{', nil)
	if !slices.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("%.200q gives %v, %v; the library %v, %v", text, got, err, want, wantErr)
	}
}

func TestPlainJSONWithOneFaultIsReadAsTheLibraryDoes(t *testing.T) {
	if n := plainObject(plainSample, 0, nil); n != len(plainSample) {
		t.Fatalf("only %d bytes of the sample are plain", n)
	}
	for i := range len(plainSample) + 1 {
		before, after := plainSample[:i], plainSample[i:]
		agreesWithTheLibrary(t, before)
		for _, put := range append(strings.Split("{}[]\":,\\ \n\x00\xff0-.e", ""), "") {
			agreesWithTheLibrary(t, before+put+after)
			agreesWithTheLibrary(t, before+put+after[min(1, len(after)):])
		}
	}
}

func FuzzPlainJSON(f *testing.F) {
	f.Add(plainSample)
	f.Add(strings.Repeat(`{"a":`, 20_000) + "1" + strings.Repeat("}", 20_000))
	for _, members := range []int{record.MaxColumns, record.MaxColumns + 1} {
		f.Add("{" + strings.Repeat(`,"a":1`, members)[1:] + "}")
	}
	f.Fuzz(agreesWithTheLibrary)
}
