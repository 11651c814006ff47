package flow

import (
	"regexp"
	"strings"
)

// BucketScheme starts the address of an object, which can stand where a file's path does.
const BucketScheme = "s3://"

// InBucket reports whether a path is such an address.
func InBucket(path string) bool { return strings.HasPrefix(path, BucketScheme) }

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{1,61}[A-Za-z0-9]$`)

// BucketProblem says what is wrong with an address, without quoting it, or returns "".
func BucketProblem(address string) string {
	bucket, _, _ := strings.Cut(strings.TrimPrefix(address, BucketScheme), "/")
	switch {
	case strings.ContainsAny(bucket, "@:"):
		return "cannot hold a login or a port, which come from the AWS_* variables"
	case !bucketName.MatchString(bucket):
		return "must start with a bucket's name, of 3 to 63 letters, digits, dots and hyphens"
	}
	return ""
}
