# A version for each time that a customer's name, city or plan changed, in whichever feed that was.
target: dim_customer
from: customers.yaml
join:
  address: {flow: addresses.yaml, on: {id: address_id}}
  plan: {flow: plans.yaml, on: {id: plan_id}}
select: {name: name, city: address.city, plan: plan.name}
latest: {email: email}
previous: {previous_plan: plan}
output: {start: valid_from, end: valid_to, surrogate_key: customer_key}
