title: Without condition (ii), the solution is free where training never goes
target: Y
model:
  A: bernoulli(0)
  Y: bernoulli(1/2)
  Z: Y
train:
  copy: {}
  coin: {Z: bernoulli(1/2)}
domains:
  stable: [A]
expect:
  verdict: not-optimal
  conditions: {i: true, ii: false, iii: true, v: true}
  invariances.train.maps: [[], [A]]
  bilevel: {count: 2, ood_risk: oo}
  ood.risk: 1/4
