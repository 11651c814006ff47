target: dim_customer
from: ../join/.inputs/customers.yaml
join:
  fans_out: {flow: ../join/.inputs/plans.yaml, on: {name: name}}
  wrong_type: {flow: ../join/.inputs/plans.yaml, on: {id: name}}
  wrong_time: {flow: ../join/.inputs/plans.yaml, on: {id: plan_id}, at: id}
  no_history: {flow: ../join/.inputs/orders.yaml, on: {order_id: id}, at: day}
  absent: {flow: regions.yaml, on: {id: id}}
  cycle: {flow: flow.yaml, on: {id: id}}
select:
  plan: plan.name
  price: fans_out.price
  id: id
previous: {was: name}
