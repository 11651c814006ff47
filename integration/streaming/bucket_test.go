package streaming

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// bucketFlow is a flow whose spec has BUCKET for the address of an empty folder in a bucket.
type bucketFlow struct {
	*rig.Flow
	bucket *rig.Bucket
	t      *testing.T
	env    []string
}

const bucketFeed = "target: t\nkeys: id\nsequence_by: seq\nexcept: seq\n"

func newBucketFlow(t *testing.T, engine, spec string) *bucketFlow {
	t.Parallel()
	b := rig.NewBucket(t)
	return &bucketFlow{rig.NewFlow(t, engine, strings.ReplaceAll(spec, "BUCKET", b.Address)), b, t, b.Env()}
}

func (f *bucketFlow) start(command string, args ...string) *rig.Background {
	return rig.Spawn(f.t, f.env, "scd2c", f.Args(command, args...)...)
}

func (f *bucketFlow) run(args ...string) rig.Result {
	f.t.Helper()
	r := f.start("run", args...).Result()
	rig.Exits(f.t, r, 0)
	return r
}

func (f *bucketFlow) has(rows ...string) {
	f.t.Helper()
	rig.Lists(f.t, f.CSVRows(), rows...)
}

func (f *bucketFlow) asked(request string, times int) {
	f.t.Helper()
	rig.Equal(f.t, "the number of "+request, fmt.Sprint(f.bucket.Requests(request)), fmt.Sprint(times))
}

func TestCheckListsABucketAndDownloadsNothing(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed+"source: {files: BUCKET/in}")
	f.bucket.Put("in/a.csv", "id,seq,v\n1,1,a\n")
	f.run()
	rig.Exits(t, f.start("status", "--check").Result(), 0)
	f.bucket.Put("in/b.csv", "id,seq,v\n1,2,b\n")
	rig.Exits(t, f.start("status", "--check").Result(), 3, "input waits: "+f.bucket.Address+"/in/b.csv\n")
	rig.Exits(t, f.start("status", "--check", "--max-wait", "1h").Result(), 0)
	f.asked("GET in/", 1)
}

func TestAnObjectIsDownloadedOnceForEachVersion(t *testing.T) {
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := newBucketFlow(t, engine, bucketFeed+"source: {files: 'BUCKET/in/**/*.csv'}")
		const first = "id,seq,v\n1,1,a\n"
		f.bucket.Put("in/a.csv", first)
		f.bucket.Put("in/deep er/b+é.csv", "id,seq,v\n1,2,b\n")
		for _, skipped := range []string{"in/_temporary/c.csv", "in/.d.csv", "in/e.csv.part", "inner/f.csv"} {
			f.bucket.Put(skipped, "not to be read")
		}
		f.run()
		rig.Contains(t, f.run().Stdout, "in/a.csv: skipped, already applied as batch 1")
		f.has("1,a,1,2", "1,b,2,")
		f.asked("GET in/", 2)

		// As with files, it is the content that counts.
		f.bucket.Put("in/copy.csv", first)
		f.bucket.Put("in/a.csv", "id,seq,v\n1,3,c\n")
		rig.Contains(t, f.run().Stdout, "in/copy.csv: skipped")
		rig.Contains(t, f.run(f.Write("local.csv", first), f.bucket.Address+"/in/copy.csv").Stdout,
			"local.csv: skipped")
		f.has("1,a,1,2", "1,b,2,3", "1,c,3,")
		f.asked("GET in/", 4)

		f.Do("undo", "--batch", "3", "--yes")
		f.run()
		f.has("1,a,1,2", "1,b,2,")
		f.run(f.bucket.Address+"/in/a.csv", "--again")
		f.has("1,a,1,2", "1,b,2,3", "1,c,3,")
		f.Do("reset", "--yes")
		f.run()
		f.has("1,a,1,2", "1,b,2,3", "1,c,3,")
	})
}

func TestAListingHasEveryPage(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed+"source: {files: 'BUCKET/*.csv'}")
	var puts sync.WaitGroup
	for writer := range 4 {
		puts.Go(func() {
			for i := range 251 {
				f.bucket.Put(fmt.Sprintf("%d-%d.log", writer, i), "")
			}
		})
	}
	puts.Wait()
	f.bucket.Put("last.csv", "id,seq,v\n1,1,a\n")
	f.run()
	f.has("1,a,1,")
	f.asked("continuation-token=", 1)
}

func TestAFollowedBucketWaitsForMarkers(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB,
		"target: t\nkeys: id\nsource: {files: BUCKET/land, snapshots: true, complete_marker: _SUCCESS}")
	f.bucket.Put("land/dt=2025-03-01/part-0.csv", "id,v\n1,a\n")
	f.bucket.Put("land/dt=2025-03-02/part-0.csv", "id,v\n1,b\n2,p\n")
	f.bucket.Put("land/dt=2025-03-02/_SUCCESS", "")
	follower := f.start("run", "--follow", "--batch-interval", "50ms")
	follower.Until("the later snapshot is in", func() bool {
		return strings.Contains(follower.Stdout.String(), "(version 2025-03-02): batch 1")
	})
	f.bucket.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusInsufficientStorage)
	})
	follower.Until("it finds the store broken", func() bool {
		return strings.Contains(follower.Stderr.String(), "trying again at each poll")
	})
	f.bucket.Intercept(nil)
	f.bucket.Put("land/dt=2025-03-01/part-1.csv", "id,v\n2,p\n")
	f.bucket.Put("land/dt=2025-03-01/_SUCCESS", "")
	follower.Until("the earlier one is in", func() bool {
		return strings.Contains(follower.Stdout.String(), "(version 2025-03-01): batch 2")
	})
	r := follower.Stop(os.Interrupt)
	rig.Exits(t, r, 0, f.bucket.Address+"/land/dt=2025-03-01 waits for its _SUCCESS")
	rig.Equal(t, "the number of notes", fmt.Sprint(strings.Count(r.Stderr, "waits")), "1")
	f.has("1,a,2025-03-01,2025-03-02", "1,b,2025-03-02,", "2,p,2025-03-01,")
	f.run()
	f.asked("GET land/", 3)

	// Here the marker is not in the listing.
	rig.Contains(t, f.run(f.bucket.Address+"/land/dt=2025-03-01/part-*").Stdout, "skipped")
	rig.Exits(t, f.start("run", f.bucket.Address+"/land/dt=2025-03-01/part-0.csv").Result(), 2,
		"the call leaves out", "part-1.csv")
	spec := rig.Spawn(t, f.env, "scd2c", "init", f.bucket.Address+"/land/dt=2025-03-02/part-0.csv").Result()
	rig.Contains(t, spec.Stdout, f.bucket.Address+"/land/dt=*/*.csv", "complete_marker: _SUCCESS")
}

func TestAFailingStoreIsAskedAgain(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed+"source: {files: BUCKET/in}")
	f.bucket.Put("in/a.csv", "id,seq,v\n1,1,a\n2,1,b\n")
	var requests, downloads atomic.Int32
	f.bucket.Intercept(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasSuffix(r.URL.Path, ".csv") && downloads.Add(1) == 1: // it ends after a whole row
			whole := httptest.NewRecorder()
			store.ServeHTTP(whole, r)
			for name, values := range whole.Header() {
				w.Header()[name] = values
			}
			_, _ = w.Write(whole.Body.Bytes()[:len("id,seq,v\n1,1,a\n")])
		default:
			store.ServeHTTP(w, r)
		}
	})
	rig.Contains(t, f.run().Stderr, "trying again", "in/a.csv")
	f.has("1,a,1,", "2,b,1,")

	f.bucket.Put("in/b.csv", "id,seq,v\n1,2,listed\n")
	f.bucket.Intercept(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if strings.HasSuffix(r.URL.Path, "b.csv") {
			f.bucket.Put("in/b.csv", "id,seq,v\n1,2,second\n")
		}
		store.ServeHTTP(w, r)
	})
	rig.Exits(t, f.start("run").Result(), 1, "in/b.csv changed while it was being read")
	f.bucket.Intercept(nil)
	f.run()
	f.has("1,a,1,2", "1,second,2,", "2,b,1,")
}

func TestABucketSinkGetsEachChangeOnce(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed+"sinks: {out: {dir: BUCKET/out/}}")
	f.run(f.Write("a.csv", "id,seq,v\n1,1,a\n"))

	// The process dies when the object is there, and before it hears of that.
	stored, killed := make(chan struct{}), make(chan struct{})
	f.bucket.Intercept(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method != http.MethodPut {
			store.ServeHTTP(w, r)
			return
		}
		store.ServeHTTP(httptest.NewRecorder(), r)
		close(stored)
		<-killed
	})
	second := f.Write("b.csv", "id,seq,v\n2,1,b\n")
	doomed := f.start("run", second)
	<-stored
	doomed.Kill()
	close(killed)
	f.bucket.Intercept(nil)
	f.run(second, f.Write("c.csv", "id,seq,v\n3,1,c\n"))
	objects := f.bucket.Objects("out")
	f.asked("PUT out/", 3)
	rig.Equal(t, "the number of objects", fmt.Sprint(len(objects)), "3")
	for i, text := range objects {
		rig.Contains(t, text, fmt.Sprintf(`"rec_id":0,"key":{"id":%d},"old":null`, i+1))
		rig.Equal(t, "the number of lines", fmt.Sprint(strings.Count(text, "\n")), "1")
	}

	f.Do("reset", "--yes")
	rig.Exits(t, f.start("run", second).Result(), 1, "from before a reset")
}

func TestWhereABucketsSettingsComeFrom(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed)
	f.bucket.Put("a.csv", "id,seq,v\n1,1,a\n")
	object, base := f.bucket.Address+"/a.csv", f.env
	try := func(name string, env ...string) rig.Result {
		return rig.Spawn(t, append(base[:len(base):len(base)], env...), "scd2c", f.Args("run", name)...).Result()
	}
	rig.Exits(t, try(f.bucket.Address+"/b.csv"), 2, "no object matches")
	rig.Exits(t, try("s3://no-such-bucket/a.csv"), 1, "cannot list s3://no-such-bucket/a.csv")
	for code, r := range map[int]rig.Result{
		1: try(object, "AWS_SECRET_ACCESS_KEY=hunter2"), 2: try("s3://me:hunter2@bucket/a.csv"),
	} {
		rig.Exits(t, r, code, "AWS_")
		if strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("it shows the key: %s", r.Stderr)
		}
	}

	config := f.Write("config", "[profile p]\nregion = us-east-1\nservices = own\n[services own]\n"+
		"s3 =\n  endpoint_url = "+f.bucket.Endpoint+"\n")
	keys := f.Write("keys", "[p]\naws_access_key_id = "+f.bucket.Key+"\naws_secret_access_key = "+f.bucket.Secret+"\n")
	// If the file were not read, the request for Amazon's store would end at this closed port.
	rig.Exits(t, try(object, "AWS_PROFILE=p", "AWS_CONFIG_FILE="+config, "AWS_SHARED_CREDENTIALS_FILE="+keys,
		"HTTPS_PROXY=http://"+rig.ClosedPort(t), "NO_PROXY=", "no_proxy=",
		"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3=", "AWS_REGION="), 0)

	var asked atomic.Int32
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2999-01-01T00:00:00Z"}`,
			f.bucket.Key, f.bucket.Secret)
	}))
	defer role.Close()
	inContainer := []string{
		"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + role.URL,
	}
	rig.Exits(t, try(object, inContainer...), 1, "SCD2C_AWS_ROLE=true")
	rig.Equal(t, "the number of requests for the role", fmt.Sprint(asked.Load()), "0")
	rig.Exits(t, try(object, append(inContainer, "SCD2C_AWS_ROLE=true")...), 0)
}

func TestAWrongProfileIsRefused(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, bucketFeed)
	f.bucket.Put("a.csv", "id,seq,v\n1,1,a\n")
	keys := f.Write("keys.json",
		fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q}`, f.bucket.Key, f.bucket.Secret))
	config := f.Write("config",
		"[profile role]\nrole_arn = arn:aws:iam::1:role/r\n[profile half]\naws_access_key_id = k\n"+
			"[profile failing]\ncredential_process = false x\n[profile unlisted]\nservices = none\n"+
			"[profile sso]\nsso_start_url = "+f.bucket.Endpoint+"\nsso_account_id = 1\nsso_role_name = r\n"+
			"[profile working]\ncredential_process = cat "+keys+"\n")
	f.env = append(f.env, "HOME="+f.Dir, "AWS_CONFIG_FILE="+config)
	try := func(env ...string) rig.Result {
		return rig.Spawn(t, append(slices.Clone(f.env), env...), "scd2c",
			f.Args("run", f.bucket.Address+"/a.csv")...).Result()
	}
	rig.Exits(t, try("AWS_PROFILE=typo"), 2, `there is no AWS profile "typo"`)
	rig.Exits(t, try("AWS_SECRET_ACCESS_KEY="), 2, "set both")
	f.env = append(f.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	for profile, cause := range map[string]string{
		"role": "role_arn", "half": "partial", "failing": "exit status 1", "unlisted": "[services none]",
		"sso": "cached SSO token",
	} {
		rig.Exits(t, try("AWS_PROFILE="+profile), 2, cause)
	}
	f.asked("GET", 0)
	rig.Exits(t, try("AWS_PROFILE=working"), 0)
}

// The store is played here, since the real one keeps objects as files and cannot have both a and a/b.
func TestObjectsThatAreNoData(t *testing.T) {
	f := newBucketFlow(t, rig.DuckDB, "target: t\nkeys: id\nsource: {files: 's3://played/in', snapshots: true}")
	const rows = "id,v\n1,a\n"
	var archived atomic.Bool
	f.bucket.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		switch {
		case r.URL.Query().Has("list-type"):
			const object = "<Contents><Key>%s</Key><Size>%d</Size></Contents>"
			fmt.Fprintf(w, "<ListBucketResult>"+strings.Repeat(object, 3)+"</ListBucketResult>",
				"in", 0, "in/2025-03-01", 0, "in/2025-03-01/a.csv", len(rows))
		case archived.Load():
			http.Error(w, "<Error><Code>InvalidObjectState</Code></Error>", http.StatusForbidden)
		default:
			http.ServeContent(w, r, "a.csv", time.Now(), strings.NewReader(rows))
		}
	})
	archived.Store(true)
	rig.Exits(t, f.start("run").Result(), 1, "the object is archived")
	archived.Store(false)
	f.run()
	f.has("1,a,2025-03-01,")
}
