package kafka

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/sourcetest"
)

const idOnly = `{"type":"record","name":"row","fields":[{"name":"id","type":"int"}]}`

func framed(id byte, body string) string { return "\x00\x00\x00\x00" + string(id) + body }

// withRegistry returns a topic whose registry answers with status while that is not 0. Schema 1 is idOnly.
func withRegistry(t *testing.T, options ...srfake.Option) (kafkatest.Topic, *srfake.Registry, *atomic.Int32) {
	schemas, status := srfake.NewRegistry(options...), new(atomic.Int32)
	schemas.SeedSchema("rows", 1, 1, sr.Schema{Schema: idOnly})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch code := int(status.Load()); code {
		case 0:
			schemas.Handler().ServeHTTP(w, r)
		case hangUp:
			panic(http.ErrAbortHandler)
		default:
			http.Error(w, "not now", code)
		}
	}))
	t.Cleanup(server.Close)
	topic := kafkatest.New(t, 1)
	topic.Registry = flow.Registry{
		URL:         server.URL,
		UserEnv:     "TEST_REGISTRY_USER",
		PasswordEnv: "TEST_REGISTRY_PASSWORD",
	}
	return topic, schemas, status
}

const hangUp = -1

func TestRegistryMessagesBecomeJSON(t *testing.T) {
	topic, schemas, _ := withRegistry(t)
	schemas.SeedSchema(
		"outer",
		1,
		2,
		sr.Schema{Schema: `{"type":"record","name":"outer","fields":[{"name":"inner","type":"row"}]}`,
			References: []sr.SchemaReference{{Name: "row", Subject: "rows", Version: 1}}},
	)
	schemas.SeedSchema("json", 1, 3, sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	topic.Produce(
		0,
		framed(1, "\x14"),
		framed(2, "\x02"),
		framed(3, `{"id":3}`),
		`{"id":4}`,
		framed(1, "\x02\x02"),
		framed(1, ""),
		"\xff",
	)
	batch := sourcetest.Next(t, open(t, topic, "", source.Limits{}))
	if got, want := strings.Fields(
		sourcetest.Content(t, batch),
	), `{"id":10} {"inner":{"id":1}} {"id":3} {"id":4} "AgI=" "" "/w=="`; strings.Join(
		got,
		" ",
	) != want {
		t.Errorf("got %s", got)
	}
	problems := []string{"", "", "", "", "bytes follow the end", "ends too early", "neither JSON, nor Avro"}
	for line, want := range problems {
		got := batch.Parts[0].Message(int64(line + 1)).Problem
		if (got == nil) != (want == "") || got != nil && !strings.Contains(got.Message, want) {
			t.Errorf("line %d has the problem %q", line+1, got)
		}
	}
}

func TestRegistryIsWaitedFor(t *testing.T) {
	for _, failure := range []int32{hangUp, http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		topic, _, status := withRegistry(t)
		topic.Produce(0, framed(1, "\x02"))
		status.Store(failure)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		limits := following
		limits.Warn = func(string) { cancel() }
		s := open(t, topic, "", limits)
		if batch, err := s.Next(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, %v", batch, err)
		}
		time.AfterFunc(50*time.Millisecond, func() { status.Store(0) })
		if got := sourcetest.Content(t, sourcetest.Next(t, s)); got != "{\"id\":1}\n" {
			t.Errorf("got %q", got)
		}
	}
}

func TestRegistryFailuresStopTheStream(t *testing.T) {
	topic, schemas, status := withRegistry(t, srfake.WithAuth("Basic bWU6c2VjcmV0"))
	fails := func(parts ...string) {
		t.Helper()
		s := open(t, topic, "", source.Limits{})
		s.(*topicStream).registry.patience = 0
		_, err := s.Next(t.Context())
		for _, part := range parts {
			if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %s", err, part)
			}
		}
	}
	topic.Produce(0, framed(1, "\x02"), framed(9, "\x02"))
	fails("offset 0", "$TEST_REGISTRY_PASSWORD")
	t.Setenv("TEST_REGISTRY_USER", "me")
	t.Setenv("TEST_REGISTRY_PASSWORD", "secret")
	fails("offset 1", "schema 9", "the registry that the producer uses")
	schemas.SeedSchema("other", 1, 9, sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf})
	fails("PROTOBUF, not Avro")
	status.Store(hangUp)
	fails("check that it is running")
}

type reachesNobody struct{}

func (reachesNobody) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.ErrUnsupported
}

func TestALoginDoesNotLeaveTheMachineInClear(t *testing.T) {
	for address, private := range map[string]bool{
		"https://registry.invalid": true, "http://localhost:8081": true, "http://[::1]": true,
		"http://registry.invalid": false,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		must(t, err)
		request.SetBasicAuth("me", "secret")
		for _, allowed := range []bool{false, true} {
			_, err := loginGuard{reachesNobody{}, allowed}.RoundTrip(request) //nolint:bodyclose // there is no response
			if errors.Is(err, errClearLogin) == (private || allowed) {
				t.Errorf("%s, with tls: false %t: got %v", address, allowed, err)
			}
		}
	}
}
