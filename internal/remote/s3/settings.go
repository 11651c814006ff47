package s3

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/scd2c/scd2c/internal/core/diag"
)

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
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, diag.Spec.Errorf("the S3 endpoint is not a server's URL").
			WithHint("write AWS_ENDPOINT_URL as https://host or http://host:port, without a login or a bucket")
	}
	return endpoint, nil
}
