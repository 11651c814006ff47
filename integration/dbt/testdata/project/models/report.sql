{{ config(materialized='table') }}
select id, city, dbt_scd_id, dbt_updated_at from {{ ref('timestamp_marks') }}
where dbt_valid_to is null and dbt_is_deleted = 'False' and region = 'north'
