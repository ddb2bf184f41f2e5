title: A third domain removes that direction
source: after Rosenfeld, Ravikumar and Risteski (2021), The Risks of Invariant Risk Minimization
target: Y
loss: zero-one
model:
  Y: rademacher(1/2)
  Zc: normal(Y, var=1)
  Z1: normal(Y*m1, var=v)
  Z2: normal(Y*m2, var=v)
train:
  e1: {m1: 1, m2: 0, v: 1}
  e2: {m1: 0, m2: 2, v: 1}
  e3: {m1: 3, m2: 1, v: 2}
domains:
  vary: {m1: [-3, 3], m2: [-3, 3], v: [1, 2]}
features:
  linear: {grid: [0, 1, 2], rank: 2}
expect:                            # Where m1 = m2 = 0, nothing does better than Zc, whose risk is Φ(-1).
  verdict: optimal
  invariances.equal: true
  bilevel.predictor.coefficients: {Zc: 2, Z1: 0, Z2: 0}
  bilevel.ood_risk.approx: 0.158655
