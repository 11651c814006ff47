package source

import "testing"

func TestTheVersionInAFileName(t *testing.T) {
	const refused, datelikeID = "", "20110312-1b2c-4d3e-8f40-5a6b7c8d9e0f"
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

		"land/year=2025/month=03/day=01/part-1.csv":            "2025-03-01",
		"year=2025/month=3/day=1/region=eu/customers_2.csv":    "2025-03-01",
		"year=2025/month=03/day=01/hour=5/data_0.parquet":      "2025-03-01T05:00:00",
		"year=2025/month=03/dt=2025-03-04/part-1.csv":          "2025-03-04",
		"year=2025/month=03/part-1.csv":                        "2025-03-01",
		"dt=2025-03-04/hour=05/minute=30/000000_0":             "2025-03-04T05:30:00",
		"dt=20250304/region=eu/part-0.csv":                     "2025-03-04",
		"ts=2025-03-04 05%3A06%3A07/part-0.csv":                "2025-03-04T05:06:07",
		"2025/03/04/c_1.csv":                                   "2025-03-04",
		"2025/03/04/05/part-1.csv":                             "2025-03-04T05:00:00",
		"2025/03/04.csv":                                       "2025-03-04",
		"2025-03/customers.csv":                                "2025-03-01",
		"20250304/c_1.csv":                                     "2025-03-04",
		"2025-03-04/customers/data_0_0_1.csv.gz":               "2025-03-04",
		"export_2025-03-04/part-1.csv":                         "2025-03-04",
		"export_2025-03-04/customers.csv":                      "2025-03-04",
		"2025-03-04/c_2025-03-03.csv":                          "2025-03-03",
		"version=7/region=eu/part-1.csv":                       "7",
		"v7/part-1.csv":                                        "7",
		"c_7_part2.csv":                                        "7",
		"part-2025-03-09.csv":                                  "2025-03-09",
		"parts_3.csv":                                          "3",
		"data_3.csv":                                           "3",
		"backup_2025-01-01/snapshot_3.csv":                     "3",
		"backup_2025-01-01/project/land/c_3.csv":               "3",
		"part-1.csv":                                           refused,
		"customers.part.1.parquet":                             refused,
		"customers_chunk_2.csv":                                refused,
		"customers_2of3.csv":                                   refused,
		"customers-000000000001.csv":                           refused,
		"0001_part_00.parquet":                                 refused,
		"region=eu/data_1.parquet":                             refused,
		"year=2025/part-1.csv":                                 refused,
		"year=2025/month=02/day=30/part-1.csv":                 refused,
		"dt=2025-03-04/hour=25/part-1.csv":                     refused,
		"2025-03-04/05/part-1.csv":                             refused,
		"export_2025-03-04/customers_1.csv":                    refused,
		"loaded=2025-03-04/born=1990-01-01/part-0.csv":         refused,
		"dt=2025-03-04/part-00001-" + datelikeID + "-c000.csv": "2025-03-04",
		"part-00001-" + datelikeID + ".c000.snappy.parquet":    refused,
	} {
		got, err := VersionOf(name, "")
		if (err != nil) != (want == refused) || err == nil && got.String() != want {
			t.Errorf("%s: got %s (%v), want %q", name, got, err, want)
		}
	}
}
