// Package s3 lists, reads and writes objects in Amazon S3 and compatible stores.
//
// Addresses such as s3://bucket/key go in. The store and the credentials are those that the
// AWS_* variables and the shared files name. Each request is retried for a few seconds.
package s3

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/scratch"
)

// Client is safe for concurrent use.
type Client struct{ connect func() (*minio.Client, error) }

// New returns a client that reads its settings when it is first used.
func New() *Client { return &Client{sync.OnceValues(connect)} }

// Object is one version of an object.
type Object struct {
	Address  string
	Size     int64
	Modified time.Time
	// Version differs for each content of each object of each store. It is empty if the store gives no ETag.
	Version string

	etag string
}

// open connects, and splits an address.
func (c *Client) open(address string) (client *minio.Client, bucket, key string, err error) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(address, flow.BucketScheme), "/")
	client, err = c.connect()
	return client, bucket, key, err
}

// List passes each object whose address starts with prefix to each, a page at a time.
func (c *Client) List(ctx context.Context, prefix string, each func(Object)) error {
	return c.ListAfter(ctx, prefix, "", each)
}

// ListAfter is List for the objects whose address, less the prefix, sorts after a name.
func (c *Client) ListAfter(ctx context.Context, prefix, name string, each func(Object)) error {
	client, bucket, key, err := c.open(prefix)
	if err != nil {
		return err
	}
	options := minio.ListObjectsOptions{Prefix: key, Recursive: true}
	if name != "" {
		options.StartAfter = key + name
	}
	for info := range client.ListObjectsIter(ctx, bucket, options) {
		if info.Err != nil {
			return explain(ctx, "list", prefix, info.Err)
		}
		o := Object{Address: flow.BucketScheme + bucket + "/" + info.Key, Size: info.Size,
			Modified: info.LastModified, etag: info.ETag}
		if o.etag != "" {
			host := client.EndpointURL().Host
			version := fmt.Appendf(nil, "%s %q %q %d %d", host, o.Address, o.etag, o.Size, o.Modified.Unix())
			o.Version = fmt.Sprintf("%x", sha256.Sum256(version))
		}
		each(o)
	}
	return ctx.Err() // a listing that was interrupted just ends
}

// Exists reports whether there is an object at an address.
func (c *Client) Exists(ctx context.Context, address string) (bool, error) {
	client, bucket, key, err := c.open(address)
	if err != nil {
		return false, err
	}
	_, err = client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return false, nil
	}
	return err == nil, explain(ctx, "look for", address, err)
}

// ErrReplaced says that an object is no longer the version that was listed.
var ErrReplaced = errors.New("was replaced or removed after it was listed")

// Download writes just that version of the object, whole, or fails.
func (c *Client) Download(ctx context.Context, o Object, to io.Writer) error {
	client, bucket, key, err := c.open(o.Address)
	if err != nil {
		return err
	}
	var options minio.GetObjectOptions
	if o.etag != "" {
		_ = options.SetMatchETag(o.etag) // it refuses only an empty one
	}
	body, info, _, err := minio.Core{Client: client}.GetObject(ctx, bucket, key, options)
	if code := minio.ToErrorResponse(err).Code; code == minio.NoSuchKey || code == minio.PreconditionFailed {
		return diag.Connection.Errorf("%s %w", o.Address, ErrReplaced)
	} else if err != nil {
		return explain(ctx, "read", o.Address, err)
	}
	defer func() { _ = body.Close() }() // it was only read
	if o.etag != "" && info.ETag != o.etag {
		return diag.Connection.Errorf("%s %w", o.Address, ErrReplaced)
	}
	size, err := io.Copy(to, body)
	if err == nil && size != o.Size {
		err = io.ErrUnexpectedEOF
	}
	return explain(ctx, "read", o.Address, err)
}

// Upload writes an object, which appears whole or not at all.
func (c *Client) Upload(ctx context.Context, address string, data *io.SectionReader, contentType string) error {
	client, bucket, key, err := c.open(address)
	if err != nil {
		return err
	}
	options := minio.PutObjectOptions{ContentType: contentType, SendContentMd5: true}
	_, err = client.PutObject(ctx, bucket, key, data, data.Size(), options)
	return explain(ctx, "write", address, err)
}

// ErrUnavailable is in a failure that may pass: the store is out of reach, overloaded or broken.
var ErrUnavailable = errors.New("the store is unavailable")

// explain adds the place and the next step to the library's error. Nil stays nil.
func explain(ctx context.Context, verb, address string, err error) error {
	if err == nil {
		return nil
	}
	response := minio.ToErrorResponse(err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	status, hint := response.StatusCode, "check the address, AWS_ENDPOINT_URL and AWS_REGION"
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case onDisk:
		return scratch.Explain(err)
	case untrusted:
		hint = "name the file of the store's certificate authority in SSL_CERT_FILE"
	case network, errors.Is(err, io.ErrUnexpectedEOF), status >= 500 && status != http.StatusNotImplemented,
		status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		err = diag.Connection.Errorf("%w: %s", ErrUnavailable, err.Error()).WithRetry()
		hint = "check the network, and AWS_ENDPOINT_URL if the store is not Amazon's"
	case response.Code == "InvalidObjectState":
		hint = "the object is archived; restore it, or leave it out of the pattern"
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		hint = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what they may do; " +
			"for the role of the machine or container, set " + useRole + "=true"
	}
	return diag.Connection.Errorf("cannot %s %s: %w", verb, address, err).WithHint("%s", hint)
}
