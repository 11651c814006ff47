package value

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting of arrays and objects in a json value.
const MaxDepth = 100

// jsonRewriter holds what one call of parseJSON needs, for reuse by the next.
type jsonRewriter struct {
	decoder jsontext.Decoder
	in      bytes.Buffer
	out     []byte
}

var jsonRewriters = sync.Pool{New: func() any { return new(jsonRewriter) }}

func parseJSON(text string) (string, error) {
	r := jsonRewriters.Get().(*jsonRewriter)
	defer jsonRewriters.Put(r)
	r.in.Reset()
	r.in.WriteString(text)
	r.decoder.Reset(&r.in)
	r.out = r.out[:0]
	err := r.value()
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return "", errors.New("an object has the same key twice")
	}
	if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken || strings.TrimSpace(text) == "" {
		return "", ErrSyntax
	}
	if err != nil {
		return "", err
	}
	if strings.Trim(text[r.decoder.InputOffset():], " \t\r\n") != "" {
		return "", ErrSyntax
	}
	return reuse(text, r.out), nil
}

func (r *jsonRewriter) value() error {
	if kind := r.decoder.PeekKind(); kind == '{' || kind == '[' {
		return r.container(byte(kind))
	}
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	switch kind := raw.Kind(); {
	case kind == '0':
		var digits [48]byte
		n, err := scanNumber(string(raw), digits[:0])
		r.out = n.appendShortest(r.out)
		return err
	case kind == '"' && bytes.IndexByte(raw, '\\') >= 0:
		plain, err := jsontext.AppendUnquote(nil, raw)
		r.out = AppendString(r.out, string(plain))
		return err
	}
	r.out = append(r.out, raw...)
	return nil
}

// member is where an object's member lies in the output.
type member struct{ start, colon, end int }

func (r *jsonRewriter) container(opener byte) error {
	if r.decoder.StackDepth() >= MaxDepth {
		return fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	closer := opener + 2 // as in ASCII, for both kinds of bracket
	r.out = append(r.out, opener)
	members := make([]member, 0, 16)
	for first := true; byte(r.decoder.PeekKind()) != closer; first = false {
		if !first {
			r.out = append(r.out, ',')
		}
		start := len(r.out)
		if err := r.value(); err != nil {
			return err
		}
		if opener == '{' {
			colon := len(r.out)
			r.out = append(r.out, ':')
			if err := r.value(); err != nil {
				return err
			}
			members = append(members, member{start, colon, len(r.out)})
		}
	}
	r.sort(members)
	r.out = append(r.out, closer)
	_, err := r.decoder.ReadToken()
	return err
}

// sort orders the members at the end of the output by the bytes of their keys.
func (r *jsonRewriter) sort(members []member) {
	byKey := func(a, b member) int { return bytes.Compare(r.out[a.start+1:a.colon-1], r.out[b.start+1:b.colon-1]) }
	if slices.IsSortedFunc(members, byKey) {
		return
	}
	start, end := members[0].start, len(r.out)
	slices.SortFunc(members, byKey)
	for _, m := range members {
		r.out = append(append(r.out, r.out[m.start:m.end]...), ',')
	}
	copy(r.out[start:end], r.out[end:])
	r.out = r.out[:end]
}
