package s3

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// useRole is the variable that allows asking the machine's metadata service for credentials.
const useRole = "SCD2C_AWS_ROLE"

func connect() (*minio.Client, error) {
	p, err := loadProfile()
	if err != nil {
		return nil, err
	}
	endpoint, err := locate(p)
	if err != nil {
		return nil, err
	}
	credentials, err := p.credentials()
	if err != nil {
		return nil, err
	}
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), p.settings["region"])
	options := &minio.Options{Creds: credentials, Secure: endpoint.Scheme == "https", Region: region}
	client, err := minio.New(endpoint.Host, options)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot use the S3 endpoint %s: %w", endpoint.Host, err)
	}
	return client, nil
}

// locate finds the store. The library reads credentials from the shared files, but not this.
func locate(p profile) (*url.URL, error) {
	inProfile, err := p.endpoint()
	if err != nil {
		return nil, err
	}
	named := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), inProfile)
	endpoint, err := url.Parse(cmp.Or(named, "https://s3.amazonaws.com"))
	isHTTP := err == nil && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	if !isHTTP || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, diag.Spec.Errorf("the S3 endpoint is not a server's URL").
			WithHint("write AWS_ENDPOINT_URL as https://host or http://host:port, without a login or a bucket")
	}
	return endpoint, nil
}

// profile is what the two shared files say under one name.
type profile struct {
	name     string
	config   *ini.File
	settings map[string]string
}

func loadProfile() (p profile, err error) {
	p.name = cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
	p.settings = map[string]string{}
	p.config, err = loadShared("AWS_CONFIG_FILE", "config")
	if err != nil {
		return p, err
	}
	keys, err := loadShared("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	if err != nil {
		return p, err
	}
	found := p.name == "default"
	take := func(file *ini.File, section string) {
		if file.HasSection(section) {
			found = true
			for _, key := range file.Section(section).Keys() {
				p.settings[key.Name()] = key.String()
			}
		}
	}
	if p.name == "default" {
		take(p.config, p.name)
	}
	take(p.config, "profile "+p.name)
	take(keys, p.name)
	if !found { // it may have named another store
		return p, diag.Spec.Errorf("there is no AWS profile %q", p.name).WithHint("correct AWS_PROFILE, or unset it")
	}
	return p, nil
}

func loadShared(variable, name string) (*ini.File, error) {
	home, _ := os.UserHomeDir() // without one, there is no such file
	path := cmp.Or(os.Getenv(variable), filepath.Join(home, ".aws", name))
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
	if err != nil { // its text would quote a line, which may hold a key
		return nil, diag.Spec.Errorf("cannot read %s", path).
			WithHint("correct it, or name another file in %s", variable)
	}
	return file, nil
}

// endpoint is the profile's address for S3, or "".
func (p profile) endpoint() (string, error) {
	services := "services " + p.settings["services"]
	if p.settings["services"] != "" && !p.config.HasSection(services) {
		return "", diag.Spec.Errorf("the AWS profile %q names a section [%s] that its file lacks", p.name, services).
			WithHint("correct the name")
	}
	for _, line := range p.config.Section(services).Key("s3").NestedValues() {
		if key, text, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "endpoint_url" {
			return strings.TrimSpace(text), nil
		}
	}
	return p.settings["endpoint_url"], nil
}

var keyVariables = []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"}

var credentialSettings = []string{
	"aws_access_key_id", "aws_secret_access_key", "credential_process", "sso_session", "sso_start_url", "sso_role_name",
}

// credentials takes the first way that is set up, or none.
// The library's chain would pass over one that fails, and go on unsigned.
func (p profile) credentials() (*credentials.Credentials, error) {
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	switch {
	case slices.ContainsFunc(keyVariables, isSet):
		return checked(credentials.NewEnvAWS(), "the environment",
			"set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case p.settings["role_arn"] != "":
		return nil, diag.Spec.Errorf("the AWS profile %q has a role_arn, which scd2c does not assume", p.name).
			WithHint("put the role's temporary keys in the environment, or use a profile with a credential_process")
	case slices.ContainsFunc(credentialSettings, func(key string) bool { return p.settings[key] != "" }):
		return checked(credentials.NewFileAWSCredentials("", p.name), "the AWS profile "+p.name,
			"check its keys or its credential_process, or renew its login with aws sso login")
	case os.Getenv(useRole) == "true":
		return credentials.NewIAM(""), nil
	}
	return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
}

func checked(source *credentials.Credentials, name, hint string) (*credentials.Credentials, error) {
	got, err := source.GetWithContext(nil)
	if err == nil && (got.AccessKeyID == "" || got.SecretAccessKey == "") {
		err = errors.New("a key or its secret is missing")
	}
	if err != nil {
		return nil, diag.Spec.Errorf("cannot get credentials from %s: %w", name, err).WithHint("%s", hint)
	}
	return source, nil
}
