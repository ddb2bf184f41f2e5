title: Without condition (v), a map that uses an idle feature is invariant too
target: Y
model:
  A: bernoulli(p)
  Y: A
  Z: bernoulli(0)
train:
  even: {p: 1/2}
  skewed: {p: 2/3}
domains:
  stable: [A]
expect:
  verdict: not-optimal
  conditions: {i: true, ii: true, iii: true, v: false}
  invariances.train.maps: [[A], [A, Z]]
  bilevel.ood_risk: oo
  ood.risk: 0
