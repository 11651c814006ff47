{% snapshot check_filtered %}
{{ config(unique_key='id', strategy='check', check_cols=['name', 'city'], hard_deletes='invalidate') }}
with kept as (
  select * from {{ source('raw', 'customers') }} where region = '{{ var("region", "north") }}'
)
select id, region, name, city from kept where name <> '${name}: #1' -- no variable of the spec's
{% endsnapshot %}
