package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

func options(cfg flow.Kafka) ([]kgo.Opt, error) {
	if len(cfg.Brokers) == 0 {
		return nil, diag.Spec.Errorf("topic %q has no brokers", cfg.Topic).
			WithHint("list them under kafka.brokers, as host:port")
	}
	opts := []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.ClientID("scd2c"),
		kgo.DisableClientMetrics(),
		// The source and the sink build some requests themselves. Later protocol
		// versions change their shape, and newer brokers still speak these.
		kgo.MaxVersions(kversion.V3_7_0()),
	}
	if usesTLS(cfg) {
		roots, err := addRoots(x509.NewCertPool(), cfg.CAFile)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}))
	}
	if cfg.SASL != "" {
		mechanism, err := credentials(cfg)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func usesTLS(cfg flow.Kafka) bool { return cfg.TLS || cfg.CAFile != "" }

// AllRoots returns the system's authorities and those in the file, for a server that is no broker.
func AllRoots(caFile string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	return addRoots(roots, caFile)
}

// addRoots returns nil, meaning the system's, when there is no file.
func addRoots(roots *x509.CertPool, caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot read kafka.ca_file: %w", err).WithHint("its path is relative to the spec")
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, diag.Spec.Errorf("kafka.ca_file %q holds no certificate", caFile).
			WithHint("give the authority's certificate in PEM form")
	}
	return roots, nil
}

func secretVariables(cfg flow.Kafka) (user, password string) {
	return cmp.Or(cfg.UserEnv, "SCD2C_KAFKA_USER"), cmp.Or(cfg.PasswordEnv, "SCD2C_KAFKA_PASSWORD")
}

func credentials(cfg flow.Kafka) (sasl.Mechanism, error) {
	userVariable, passwordVariable := secretVariables(cfg)
	for _, variable := range []string{userVariable, passwordVariable} {
		if os.Getenv(variable) == "" {
			return nil, diag.Spec.Errorf("kafka.sasl needs a user and a password, and the environment variable %q is "+
				"not set", variable).
				WithHint("set it, or name other variables with kafka.user_env and kafka.password_env")
		}
	}
	user, password := os.Getenv(userVariable), os.Getenv(passwordVariable)
	switch cfg.SASL {
	case "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, diag.Spec.Errorf("unknown kafka.sasl %q", cfg.SASL).
		WithHint("use plain, scram-sha-256 or scram-sha-512")
}
