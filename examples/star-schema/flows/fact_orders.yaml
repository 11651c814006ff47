# Each order with its customer as of the order's day, and the month-end report over them.
target: fact_orders
from: orders.yaml
join:
  customer: {flow: dim_customer.yaml, on: {id: customer_id}, at: ordered_on}
select:
  ordered_on: ordered_on
  amount: amount
  city: customer.city
  plan: customer.plan
  customer_key: customer.customer_key
aggregates:
  month_end:
    group_by: {month: "date_trunc('month', ordered_on)", city: city, plan: plan}
    measures: {orders: count(*), revenue: sum(amount)}
