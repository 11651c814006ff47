package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ErrNoTopic says that the cluster does not have the topic.
var ErrNoTopic = errors.New("there is no such topic")

// Transient reports whether trying again may cure err, as when a broker restarts or a leader moves.
func Transient(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) ||
		unreachable(err) || hungUp(err) || kgo.IsRetryableBrokerErr(err)
}

func unreachable(err error) bool {
	return has[net.Error](err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, kgo.ErrRecordTimeout)
}

func hungUp(err error) bool {
	return isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET) || has[*kgo.ErrFirstReadEOF](err)
}

// Explain says where err happened, what it means and what to do. Nil stays nil.
func (c *Client) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	place := fmt.Sprintf("Kafka topic %q at %q", c.cfg.Topic, strings.Join(c.cfg.Brokers, ","))
	meaning, hint := c.diagnose(err)
	// The cause is not wrapped, so that a broker's io.EOF is not mistaken for the end of a stream.
	failure := diag.Connection.Errorf("%s: %s%s", place, meaning, err.Error()).WithHint("%s", hint)
	failure.Retryable = Transient(err)
	return failure
}

const inClear = "write kafka.tls: false, which sends everything in clear, a login too"

func (c *Client) diagnose(err error) (meaning, hint string) {
	user, password := secretVariables(c.cfg)
	checkSecrets := fmt.Sprintf("check the user in $%s, the password in $%s, and kafka.sasl", user, password)
	switch {
	case errors.Is(err, ErrNoTopic):
		return "", "check kafka.topic, or create the topic: scd2c does not; run --follow waits for a source's topic"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the broker refused the user or the password: ", checkSecrets
	case isAny(err, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return "the broker does not take this kind of login: ",
			"set kafka.sasl to a mechanism that the broker has, or remove it"
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed):
		return "the account lacks a permission: ", "a source reads its topic; a sink reads and writes its topic, " +
			`and uses groups and transactional ids that start with "scd2c."`
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return "a change is too large for the topic: ", "raise the topic's max.message.bytes"
	case has[*tls.CertificateVerificationError](err):
		return "the broker's certificate is not trusted: ",
			"name its authority's certificate in kafka.ca_file, and use the host name that it was issued for"
	case has[tls.RecordHeaderError](err):
		return "the broker does not speak TLS: ", "use the broker's TLS port, or " + inClear
	case errors.Is(err, kerr.UnstableOffsetCommit):
		return "a transaction has not ended: ", "if this outlasts ten minutes, the broker has lost its end; " +
			"list it with kafka-transactions.sh find-hanging, " +
			"and abort it on each partition, those of __consumer_offsets too"
	case hungUp(err) && c.answered:
		return "the broker closed the connection, as it does when it restarts: ", "check that it is running"
	case hungUp(err) && usesTLS(c.cfg):
		return "the broker closed the connection: ", checkSecrets +
			"; if this is not its TLS port, use that, or " + inClear
	case hungUp(err) && c.cfg.SASL != "":
		return "the broker closed the connection, as it does for a wrong user or password: ",
			checkSecrets + ", and whether the broker needs kafka.tls"
	case hungUp(err):
		return "the broker closed the connection: ", "check whether it needs kafka.tls and kafka.sasl"
	case unreachable(err):
		return "cannot reach the broker: ", "check that it is running, and its address in kafka.brokers"
	}
	return "", "the broker's log may say more"
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
