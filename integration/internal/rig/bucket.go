package rig

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const bucketName = "scd2c-test"

// Bucket is an empty folder on the S3 server in SCD2C_TEST_S3.
// The program reaches it through a proxy, which a test can watch or break.
type Bucket struct {
	Address  string // s3://bucket/folder
	Endpoint string // the proxy's URL
	Key      string
	Secret   string

	t      T
	client *minio.Client
	prefix string

	mu        sync.Mutex
	requests  []string
	intercept func(w http.ResponseWriter, r *http.Request, store http.Handler)
}

var makeBucket sync.Mutex

// NewBucket skips the test if there is no server. In CI it fails instead.
func NewBucket(t *testing.T) *Bucket {
	t.Helper()
	Need(t, "s3")
	server, err := url.Parse(serverURL("s3"))
	Must(t, err)
	b := &Bucket{
		t: t, Key: server.User.Username(),
		prefix: "t" + strings.Map(func(r rune) rune { return 'a' + r%26 }, rand.Text()) + "/",
	}
	b.Address = "s3://" + bucketName + "/" + strings.TrimSuffix(b.prefix, "/")
	b.Secret, _ = server.User.Password()
	b.client, err = minio.New(server.Host,
		&minio.Options{Creds: credentials.NewStaticV4(b.Key, b.Secret, ""), Region: "us-east-1"})
	Must(t, err)
	makeBucket.Lock()
	defer makeBucket.Unlock()
	if exists, _ := b.client.BucketExists(t.Context(), bucketName); !exists {
		Must(t, b.client.MakeBucket(t.Context(), bucketName, minio.MakeBucketOptions{}))
	}

	store := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = server.Scheme, server.Host },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		b.requests = append(b.requests,
			r.Method+" "+strings.TrimPrefix(r.URL.Path, "/"+bucketName+"/"+b.prefix)+"?"+r.URL.RawQuery)
		intercept := b.intercept
		b.mu.Unlock()
		if intercept == nil {
			store.ServeHTTP(w, r)
		} else {
			intercept(w, r, store)
		}
	}))
	t.Cleanup(proxy.Close)
	b.Endpoint = proxy.URL
	return b
}

// Env leads the program to the proxy, and away from any account of the person who runs the tests.
func (b *Bucket) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL_S3=" + b.Endpoint, "AWS_ENDPOINT_URL=" + b.Endpoint, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + b.Key, "AWS_SECRET_ACCESS_KEY=" + b.Secret, "AWS_ACCESS_KEY=",
		"AWS_SECRET_KEY=", "AWS_SESSION_TOKEN=",
		"AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "SCD2C_AWS_ROLE=",
		"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=",
	}
}

// Intercept has the proxy give each request to a function, until it is called with nil.
func (b *Bucket) Intercept(f func(w http.ResponseWriter, r *http.Request, store http.Handler)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.intercept = f
}

// Requests counts the program's requests that hold a text. Each is spelled as in "GET in/a.csv?query".
func (b *Bucket) Requests(text string) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, request := range b.requests {
		if strings.Contains(request, text) {
			n++
		}
	}
	return n
}

// Put writes an object.
func (b *Bucket) Put(name, text string) {
	b.t.Helper()
	_, err := b.client.PutObject(context.Background(), bucketName, b.prefix+name, strings.NewReader(text),
		int64(len(text)), minio.PutObjectOptions{})
	Must(b.t, err)
}

// Objects returns the text of each object in a folder, in the order of their names.
func (b *Bucket) Objects(folder string) (texts []string) {
	b.t.Helper()
	for info := range b.client.ListObjectsIter(context.Background(), bucketName,
		minio.ListObjectsOptions{Prefix: b.prefix + folder + "/", Recursive: true}) {
		Must(b.t, info.Err)
		object, err := b.client.GetObject(context.Background(), bucketName, info.Key, minio.GetObjectOptions{})
		Must(b.t, err)
		text, err := io.ReadAll(object)
		Must(b.t, err)
		Must(b.t, object.Close())
		texts = append(texts, string(text))
	}
	return texts
}
