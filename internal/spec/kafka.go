package spec

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
)

var (
	topicSyntax    = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	variableSyntax = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (r *report) kafka(n *node, keys []string) *flow.Kafka {
	section := r.section(n, keys)
	if section == nil {
		return nil
	}
	topic := r.require(section, "topic", "name it, as in topic: customers")
	k := &flow.Kafka{
		Brokers:     r.brokers(r.require(section, "brokers", `list them, as in brokers: ["localhost:9092"]`)),
		Topic:       r.text(topic),
		Group:       r.text(section.get("group")),
		CAFile:      r.filePath(section.get("ca_file")),
		SASL:        r.choice(section.get("sasl"), "plain", "scram-sha-256", "scram-sha-512"),
		UserEnv:     cmp.Or(r.variable(section.get("user_env")), "SCD2C_KAFKA_USER"),
		PasswordEnv: cmp.Or(r.variable(section.get("password_env")), "SCD2C_KAFKA_PASSWORD"),
	}
	k.Registry = r.registry(section)
	k.TLS = r.boolean(section.get("tls"), k.CAFile != "" || k.SASL != "")
	k.Registry.Plain = k.Registry.URL != "" && !k.TLS && section.has("tls")
	r.forbid(!k.TLS, section, "cannot be combined with tls: false", "keep one of them", "ca_file")
	r.forbid(!section.has("sasl"), section, "applies only with sasl",
		"set sasl to plain, scram-sha-256 or scram-sha-512", "user_env", "password_env")
	if k.Topic != "" && !topicSyntax.MatchString(k.Topic) {
		r.fail(topic, codeBadName, "use up to 249 letters, digits, dots, hyphens and underscores",
			"Kafka does not allow the topic name %s", quote(k.Topic))
	}
	return k
}

// registry never repeats the URL, which may hold a password.
func (r *report) registry(kafka *node) flow.Registry {
	n := kafka.get("registry")
	if n == nil {
		r.forbid(true, kafka, "applies only with registry", "set registry to the schema registry's URL",
			registryKeys...)
		return flow.Registry{}
	}
	registry := flow.Registry{
		URL:         r.text(n),
		UserEnv:     cmp.Or(r.variable(kafka.get("registry_user_env")), "SCD2C_REGISTRY_USER"),
		PasswordEnv: cmp.Or(r.variable(kafka.get("registry_password_env")), "SCD2C_REGISTRY_PASSWORD"),
	}
	switch address, err := url.Parse(registry.URL); {
	case registry.URL == "":
	case strings.Contains(registry.URL, "@"):
		r.fail(n, codeSecret, "put the login in "+registry.UserEnv+" and "+registry.PasswordEnv,
			"%s must not hold a login", n.label)
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		r.fail(n, codeBadValue, "write it as in http://localhost:8081", "%s is not an http or https URL", n.label)
	}
	return registry
}

func (r *report) brokers(n *node) (brokers []string) {
	for _, item := range r.nonEmptyList(n) {
		if strings.ContainsAny(item.text, "@/") {
			r.fail(item, codeBadValue, "tls, sasl, user_env and password_env say how to connect",
				"a broker is written host:port")
		}
		for broker := range strings.SplitSeq(item.text, ",") { // as in Kafka's own bootstrap.servers
			if broker := strings.TrimSpace(broker); broker != "" {
				brokers = append(brokers, broker)
			}
		}
	}
	return brokers
}

// variable reads the name of an environment variable. It never repeats the text, which may be the secret itself.
func (r *report) variable(n *node) string {
	name := r.text(n)
	if name != "" && !variableSyntax.MatchString(name) {
		r.fail(n, codeSecret, "write the name alone, without $, and put the value in the environment",
			"%s must be the name of an environment variable", n.label)
		return ""
	}
	return name
}
