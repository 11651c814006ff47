target: fact_orders
from: .inputs/orders.yaml
join:
  customer: {flow: flow.yaml, on: {id: customer_id}, at: day}
select: {customer_key: customer.customer_key}
