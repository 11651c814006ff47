package kafka_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/remote/kafka"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

const password = "s3cret-horse"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// selfSigned returns a server's TLS settings and a file that trusts them.
func selfSigned(t *testing.T) (*tls.Config, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	file := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}, file
}

func secured(t *testing.T, mechanism string) flow.Kafka {
	server, caFile := selfSigned(t)
	topic, _ := kafkatest.Fake(t, 2, kfake.NumBrokers(1), kfake.TLS(server), kfake.EnableSASL(),
		kfake.Superuser(strings.ToUpper(mechanism), "ann", password))
	t.Setenv("SCD2C_KAFKA_USER", "ann")
	t.Setenv("SCD2C_KAFKA_PASSWORD", password)
	topic.CAFile, topic.SASL = caFile, mechanism
	return topic.Kafka
}

func TestConnectsOverTLSWithEachMechanism(t *testing.T) {
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			client, err := kafka.Connect(t.Context(), secured(t, mechanism))
			must(t, err)
			defer client.Close()
			topic, err := client.Topic(t.Context())
			must(t, err)
			if len(topic.Leaders) != 2 {
				t.Errorf("got %d partitions, want 2", len(topic.Leaders))
			}
		})
	}
}

func TestSaysWhatStandsInTheWay(t *testing.T) {
	t.Setenv("WRONG_PASSWORD", password+"!")
	t.Setenv("UNSET_PASSWORD", "")
	cases := []struct {
		name   string
		change func(*flow.Kafka)
		want   string
		code   int
	}{
		{
			"wrong password",
			func(k *flow.Kafka) { k.PasswordEnv = "WRONG_PASSWORD" },
			"password in $WRONG_PASSWORD",
			diag.Refused,
		},
		{
			"no password",
			func(k *flow.Kafka) { k.PasswordEnv = "UNSET_PASSWORD" },
			`"UNSET_PASSWORD" is not set`,
			diag.Misused,
		},
		{"no login", func(k *flow.Kafka) { k.SASL = "" }, "kafka.sasl", diag.Refused},
		{"unknown mechanism", func(k *flow.Kafka) { k.SASL = "gssapi" }, "use plain, scram", diag.Misused},
		{"no TLS", func(k *flow.Kafka) { k.CAFile = "" }, "kafka.tls", diag.Refused},
		{"untrusted", func(k *flow.Kafka) { k.CAFile, k.TLS = "", true }, "certificate is not trusted", diag.Refused},
		{"missing CA file", func(k *flow.Kafka) { k.CAFile += ".gone" }, "cannot read kafka.ca_file", diag.Misused},
		{"not a CA file", func(k *flow.Kafka) { k.CAFile = "client.go" }, "holds no certificate", diag.Misused},
		{"missing topic", func(k *flow.Kafka) { k.Topic = "chagnes" }, "there is no such topic", diag.Refused},
		{"no brokers", func(k *flow.Kafka) { k.Brokers = nil }, "has no brokers", diag.Misused},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			cfg := secured(t, "plain")
			c.change(&cfg)
			_, err := kafka.Connect(t.Context(), cfg)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "\nhint: ") {
				t.Fatalf("got %v, want %q and a hint", err, c.want)
			}
			if diag.ExitCode(err) != c.code || errors.Is(err, io.EOF) || strings.Contains(err.Error(), password) {
				t.Errorf(
					"exit code %d, want %d, and neither io.EOF nor the password in: %v",
					diag.ExitCode(err),
					c.code,
					err,
				)
			}
		})
	}
}

func TestStoppedBroker(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	cluster.Close()
	if _, err := kafka.Connect(
		t.Context(),
		topic.Kafka,
	); err == nil ||
		!strings.Contains(err.Error(), "cannot reach the broker") {
		t.Errorf("got %v", err)
	}
}
