snapshots:
  - name: timestamp_ignores
    relation: source('raw', 'customers')
    config: {unique_key: [id, region], strategy: timestamp, updated_at: updated_on}
  - name: timestamp_invalidates
    relation: source('raw', 'customers')
    config:
      schema: past
      alias: zoned
      unique_key: "id || '-' || region"
      strategy: timestamp
      updated_at: updated_utc
      invalidate_hard_deletes: true
  - name: timestamp_marks
    relation: source('raw', 'customers')
    config: {unique_key: [id, region], strategy: timestamp, updated_at: updated_at, hard_deletes: new_record}
  - name: timestamp_computed
    relation: ref('northern')
    config: {unique_key: id, strategy: timestamp, updated_at: "updated_on::timestamp"}
  - name: check_ignores
    relation: source('raw', 'customers')
    config: {unique_key: [id, region], strategy: check, check_cols: all, updated_at: updated_at}
  - name: check_invalidates
    relation: source('raw', 'customers')
    config:
      unique_key: "md5(coalesce(cast(id as text), '') || '-' || coalesce(cast(region as text), ''))"
      strategy: check
      check_cols: [id, city]
      hard_deletes: invalidate
      dbt_valid_to_current: "'2099-12-31 23:59:59'::timestamp"
  - name: check_marks
    relation: source('raw', 'customers')
    config:
      unique_key: [id, region]
      strategy: check
      check_cols: all
      hard_deletes: new_record
      dbt_valid_to_current: "cast('9999-12-31' as timestamp)"
      snapshot_meta_column_names:
        dbt_valid_from: since
        dbt_valid_to: until
        dbt_scd_id: version_id
        dbt_updated_at: seen_at
        dbt_is_deleted: gone
  - name: check_derived
    relation: ref('northern')
    config: {unique_key: upper(name), strategy: check, check_cols: [id, city], hard_deletes: invalidate}
  - name: refused_key
    relation: ref('northern')
    config: {unique_key: reverse(name), strategy: check, check_cols: all, tags: [refused]}
  - name: refused_strategy
    relation: source('raw', 'customers')
    config: {unique_key: id, strategy: weekly, tags: [refused]}
  - name: refused_end
    relation: source('raw', 'customers')
    config: {unique_key: id, strategy: check, check_cols: all, dbt_valid_to_current: far_away(), tags: [refused]}
  - name: refused_input
    relation: ref('check_ignores')
    config: {unique_key: dbt_scd_id, strategy: check, check_cols: all, tags: [refused]}
  - name: switched_off
    relation: source('raw', 'customers')
    config: {unique_key: id, strategy: check, check_cols: all, enabled: false}
