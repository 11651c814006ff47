package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Server is a server of one test's own, for settings that would disturb the others.
type Server struct {
	Database // as its administrator, by TCP
	Socket   string
	// CA signed the server's certificate, which is for 127.0.0.1 and serves a client too.
	CA, Certificate, Key string
}

// StartServer starts a MySQL or MariaDB server with TLS. It needs the programs that scripts/test puts on PATH.
func StartServer(t T, engine string, settings ...string) Server {
	t.Helper()
	return StartInstance(t, engine, settings...).Server
}

// serveOnLoopback starts a server on a free port, waits until it says that it is ready, and returns its address.
func serveOnLoopback(t T, ready string, start func(port string) *Background) string {
	t.Helper()
	for try := 1; ; try++ {
		host := ClosedPort(t)
		_, port, _ := strings.Cut(host, ":")
		server := start(port)
		Until(t, "the server starts", func() bool {
			return server.Ended() || strings.Contains(server.Stderr.String(), ready)
		})
		if !server.Ended() {
			return host
		}
		if try == 3 { // another process may take the port first
			t.Fatalf("the server did not start:\n%s", &server.Stderr)
		}
	}
}

func realPath(t T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	Must(t, err)
	path, err = filepath.EvalSymlinks(path)
	Must(t, err)
	return path
}

// ClosedPort returns a loopback address at which nothing listens.
func ClosedPort(t T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	return listener.Addr().String()
}

// NewCertificates writes a new authority's certificate, one that it signed for 127.0.0.1, and the key of that.
func NewCertificates(t T) (ca, certificate, key string) {
	t.Helper()
	dir := TempDir(t)
	write := func(name, kind string, der []byte, err error) string {
		Must(t, err)
		path := filepath.Join(dir, name)
		Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	own, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, NotBefore: from, NotAfter: until,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
	ca = write("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, authority, own.Public(), signer)
	certificate = write("certificate.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(own)
	return ca, certificate, write("key.pem", "PRIVATE KEY", der, err)
}
