package kafka

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/format/avro"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/remote/kafka"
	"github.com/scd2c/scd2c/internal/source"
)

const frameBytes = 5 // a zero, and the schema's id

const apicurioHint = "; Apicurio's converter needs apicurio.registry.as-confluent=true " +
	"and apicurio.registry.headers.enabled=false"

// errUnusable marks a schema that the registry gave, but that cannot be used.
var errUnusable = errors.New("cannot use the schema")

// registry rewrites a schema registry's messages as JSON. A schema is fetched before its messages
// enter a batch, so a failure of the registry stops the stream and never makes a bad row.
type registry struct {
	cfg      flow.Registry
	client   *sr.Client
	limits   source.Limits
	patience time.Duration        // how long a run without Follow keeps trying
	schemas  map[int]*avro.Schema // by id; nil for a JSON Schema, whose messages are JSON
	badKeys  map[int]bool         // ids that only keys seemed to have: a number may start with a zero too
}

func newRegistry(cfg flow.Kafka, limits source.Limits) (*registry, error) {
	r := &registry{cfg: cfg.Registry, limits: limits, patience: kafka.Timeout}
	r.schemas, r.badKeys = map[int]*avro.Schema{}, map[int]bool{}
	roots, err := kafka.AllRoots(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	client := &http.Client{Transport: loginGuard{transport, r.cfg.Plain}, Timeout: 10 * time.Second}
	options := []sr.ClientOpt{sr.URLs(r.cfg.URL), sr.UserAgent("scd2c"), sr.HTTPClient(client)}
	switch user, password := os.Getenv(r.cfg.UserEnv), os.Getenv(r.cfg.PasswordEnv); {
	case user != "":
		options = append(options, sr.BasicAuth(user, password))
	case password != "":
		return nil, diag.Spec.Errorf("the schema registry's password is in $%s, but $%s is not set",
			r.cfg.PasswordEnv, r.cfg.UserEnv).
			WithHint("set it to the user")
	}
	r.client, err = sr.NewClient(options...)
	return r, err
}

var errClearLogin = errors.New("the login would travel in clear")

// loginGuard keeps a login off plain HTTP beyond this machine, also after a redirect.
type loginGuard struct {
	http.RoundTripper
	allowsClear bool
}

func (g loginGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	isPrivate := request.URL.Scheme == "https" || host == "localhost" || net.ParseIP(host).IsLoopback()
	if request.Header.Get("Authorization") != "" && !isPrivate && !g.allowsClear {
		return nil, errClearLogin
	}
	return g.RoundTripper.RoundTrip(request)
}

func schemaID(data []byte) (id int, framed bool) {
	if len(data) < frameBytes || data[0] != 0 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(data[1:])), true
}

// learn fetches the schemas that the messages need.
func (r *registry) learn(ctx context.Context, topic string, messages []message) error {
	for _, m := range messages {
		err := r.learnOne(ctx, m.value)
		if id, _ := schemaID(m.key); err == nil && !r.badKeys[id] {
			err = r.learnOne(ctx, m.key)
			if statusOf(err) == http.StatusNotFound || errors.Is(err, errUnusable) {
				r.badKeys[id], err = true, nil
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("topic %q, partition %d, offset %d: %w", topic, m.partition, m.next-1, r.explain(err))
		}
	}
	return nil
}

func (r *registry) learnOne(ctx context.Context, data []byte) error {
	id, framed := schemaID(data)
	if _, known := r.schemas[id]; known || !framed {
		return nil
	}
	start, pauses := time.Now(), retry.Doubling(20*time.Millisecond, 5*time.Second)
	for first := true; ; first = false {
		schema, err := r.fetch(ctx, id)
		if err == nil {
			r.schemas[id] = schema
			return nil
		}
		err = fmt.Errorf("schema %d: %w", id, err)
		if ctx.Err() != nil || !isTransient(err) || !r.limits.Follow && time.Since(start) > r.patience {
			return err
		}
		if first {
			r.limits.Warn("will keep trying: " + r.explain(err).Error())
		}
		if err := retry.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

func (r *registry) fetch(ctx context.Context, id int) (*avro.Schema, error) {
	stored, err := r.client.SchemaByID(ctx, id)
	switch {
	case err != nil || stored.Type == sr.TypeJSON:
		return nil, err
	case stored.Type != sr.TypeAvro:
		return nil, fmt.Errorf("%w: it is %s, not Avro", errUnusable, stored.Type)
	}
	references, err := r.references(ctx, stored, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(stored.Schema, references...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusable, err)
	}
	return schema, nil
}

// references returns the schemas that one uses by name, each after those that it uses.
func (r *registry) references(
	ctx context.Context, schema sr.Schema, seen map[sr.SchemaReference]bool,
) (texts []string, err error) {
	for _, reference := range schema.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		used, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		inner, err := r.references(ctx, used.Schema, seen)
		if err != nil {
			return nil, err
		}
		texts = append(append(texts, inner...), used.Schema.Schema)
	}
	return texts, nil
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

func isTransient(err error) bool {
	status := statusOf(err)
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		status == 0 && !isUntrusted(err) && !errors.Is(err, errUnusable) && !errors.Is(err, errClearLogin)
}

// explain does not wrap the cause, so that the registry's io.EOF is not mistaken for the end of a stream.
func (r *registry) explain(err error) error {
	hint := "check that it is running, and its address in source.kafka.registry"
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		hint = fmt.Sprintf("it refused the login; check the user in $%s and the password in $%s",
			r.cfg.UserEnv, r.cfg.PasswordEnv)
	case status == http.StatusNotFound:
		hint = "check that source.kafka.registry is the registry that the producer uses, " +
			"and that the producer writes 4-byte ids as Confluent's serializers do" + apicurioHint
	case errors.Is(err, errClearLogin):
		hint = "use its https:// address, or write source.kafka.tls: false to allow that"
	case isUntrusted(err):
		hint = "name its authority's certificate in source.kafka.ca_file, or in $SSL_CERT_FILE"
	case errors.Is(err, errUnusable):
		hint = "have the producer write Avro records, or JSON"
	}
	failure := diag.Connection.Errorf("the schema registry at %s: %.300q", r.cfg.URL, err.Error()).WithHint("%s", hint)
	failure.Retryable = isTransient(err)
	return failure
}

// rewrite returns a message's value or key as JSON. Its schema must have been learnt.
func (r *registry) rewrite(data []byte) (text []byte, types record.Types, problem *diag.Error) {
	id, framed := schemaID(data)
	schema, known := r.schemas[id]
	if framed && schema != nil {
		text, problem = schema.AppendMessage(nil, data[frameBytes:])
		return text, schema.Types, problem
	}
	text = data
	if framed && known {
		text = data[frameBytes:]
	}
	if !utf8.Valid(text) || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && string(text) != "null" {
		problem = diag.Data.Errorf("the message is neither JSON, nor Avro after a zero byte and a schema's id").
			WithHint("have the producer use the schema registry's serializer%s", apicurioHint)
		return avro.AppendUnread(nil, data), nil, problem
	}
	return text, nil, nil
}
