package source

import "testing"

func TestTheVersionInAFileName(t *testing.T) {
	const refused = ""
	for name, want := range map[string]string{
		"customers_2025-03-04.csv":        "2025-03-04",
		"customers_20250304.csv.gz":       "2025-03-04",
		"2025-03-04-part2.csv":            "2025-03-04",
		"dt=2025-03-04/part-0001.parquet": "2025-03-04",
		"c_2025-03-04_0930.csv":           "2025-03-04T09:30:00",
		"c_20250304_001500.csv":           "2025-03-04T00:15:00",
		"c_20250304_000000.csv":           "2025-03-04",
		"c_2025-03-04T00:01.csv":          "2025-03-04T00:01:00",
		"c_2025-03-04T05:06:07+01:00.csv": "2025-03-04T04:06:07",
		"snapshot7.csv":                   "7",
		"export_v3_final.csv":             "3",
		"market_2031.csv":                 "2031",
		"c_0042.csv":                      "42",
		"c_2025-03-04_0001.csv":           refused,
		"c_2025-03-04_000001.csv":         refused,
		"c_2025-03-04T05:06:07-0500.csv":  refused,
		"c 2025-03-04 01.30.00 PM.csv":    refused,
		"c_12312024.csv":                  refused,
		"c_Mar2025.csv":                   refused,
		"s3_export.csv":                   refused,
		"2025-03-04_to_2025-03-05.csv":    refused,
		"customers.csv":                   refused,
	} {
		got, err := VersionOf(name, "")
		if (err != nil) != (want == refused) || err == nil && got.String() != want {
			t.Errorf("%s: got %s (%v), want %q", name, got, err, want)
		}
	}
}
