package format_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

const fromMongo = `"connector":"mongodb","db":"shop","collection":"part","ts_ms":1741064767000,"ord":3`

func TestMongoDB(t *testing.T) {
	doc, reading := strconv.Quote, flow.Reading{Format: flow.Debezium, OnlyTable: "shop.part"}
	content := debezium(
		"r",
		"null",
		doc(`{"_id": 1,"v": "a"}`),
		`"connector":"mongodb","db":"shop","collection":"part","ts_ms":0,"ord":-1`,
	) +
		debezium(
			"u",
			"null",
			doc(`{"_id": {"$numberLong": "1"},"v": "b"}`),
			fromMongo+`,"wallTime":1741064767250`,
		) +
		debezium(
			"c",
			"null",
			doc(`{"_id": 1}`),
			`"connector":"mongodb","db":"shop","collection":"other","ts_ms":1741064767000,"ord":4`,
		) +
		debezium(
			"d",
			doc(`{"_id": 1,"v": "b"}`),
			"null",
			fromMongo,
		) + debezium(
		"d",
		"null",
		"null",
		fromMongo,
	) + debezium(
		"u",
		"null",
		"null",
		fromMongo,
	)
	expect(
		t,
		transcript(source("-", content), config(t, "_id bigint; v text", reading)),
		"upsert 1|a @-1,1741064768000000,-1 2025-03-04T05:06:08Z\n"+
			"upsert 1|b @1741064767,3,0 2025-03-04T05:06:07.250000Z\ndelete 1|NULL @1741064767,3,0"+when+
			"\n…bad line 5 …with_pre_image\n…bad line 6 …post_image",
	)
}

func TestMongoDBTypes(t *testing.T) {
	src := source(
		"-",
		debezium(
			"c",
			"null",
			strconv.Quote(`{"_id": {"$oid": "596e275826f08b2730779e1f"},"at": {"$date": 1741064767000},"code": "1234",`+
				`"price": {"$numberDecimal": "19.90"},"ref": {"$binary": "ABEiM0RVZneImaq7zN3u/w==","$type": `+
				`"04"},"photo": {"$binary": {"base64": "AQI=","subType": "00"}},`+
				`"more": {"n": [{"$numberLong": "9007199254740993"}],"at": {"$date": {"$numberLong": "-1000"}},`+
				`"re": {"$regex": "a","$options": ""}}}`),
			fromMongo,
		),
	)
	const columns = "_id text; at timestamptz; code text; price decimal(18,2); ref uuid; photo blob; more json"
	reading := flow.Reading{Format: flow.Debezium}
	expect(t, inferred(format.Config{Reading: reading}, src), columns)
	expect(
		t,
		transcript(src, config(t, columns, reading)),
		`upsert 596e275826f08b2730779e1f|2025-03-04T05:06:07Z|1234|19.90|00112233-4455-6677-8899-aabbccddeeff|AQI=|`+
			`{"at":"1969-12-31T23:59:59Z","n":[9007199254740993],"re":{"$options":"","$regex":"a"}} @…`,
	)
}

func TestMongoDBDeletesTakeTheKafkaKey(t *testing.T) {
	src := source("-", debezium("d", "null", "null", fromMongo)+"null\n")
	src.Message = func(int64) format.Message {
		return format.Message{Key: []byte(`{"id":"{\"$oid\": \"ab\"}"}`), Time: time.Unix(1741064767, 0)}
	}
	cfg := config(t, "id text", flow.Reading{Format: flow.Debezium, Mappings: flow.Mappings{"id": mapping("_id")}})
	cfg.Tombstones = true
	expect(t, transcript(src, cfg), "delete ab @1741064767,3,0"+when+"\ndelete ab @,,"+when)
}
