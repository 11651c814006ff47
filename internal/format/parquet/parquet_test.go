package parquet

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/scd2c/scd2c/internal/format/record"
)

func schemaOf[T any](t *testing.T) string {
	var file bytes.Buffer
	if err := parquet.Write(&file, make([]T, 2)); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(Schema(record.Source{Data: bytes.NewReader(file.Bytes()), Size: int64(file.Len())}))
}

func TestAnEngineLoadsOnlyWhatItWouldNotRound(t *testing.T) {
	type exact struct {
		ID   uint64
		Name string
	}
	if got, want := schemaOf[exact](t), "[{ID decimal(20,0)} {Name text}] 2 true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, got := range []string{schemaOf[struct{ F float32 }](t), schemaOf[struct{ List []int32 }](t)} {
		if got != "[] 0 false" {
			t.Errorf("got %s", got)
		}
	}
}
