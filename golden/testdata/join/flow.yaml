# A dimension. Its inputs are in a hidden folder, so that their own SQL is not pinned.
target: dim_customer
from: .inputs/customers.yaml
join:
  plan: {flow: .inputs/plans.yaml, on: {id: plan_id}}
select: {plan: plan.name}
latest: {name: name}
output: {surrogate_key: customer_key}
