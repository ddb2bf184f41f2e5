title: The family of equal-but-not-optimal, trained where the bi-level solution is optimal
source: after Kamath et al. (2021), Does Invariant Risk Minimization Capture Invariance?
target: Y
features: all
parameters:
  c: theta * (2/3 - 2*theta)
  d: theta * (theta + 2/3)
model:
  X1: choice(-1, 0, 1)
  X2:
    values: [-1, 0, 1]
    table: [1/3 - theta, 1/3 + 2*theta, 1/3 - theta]
  Y:
    given: [X1, X2]
    table:
      -1, -1: rademacher((1 + 0.6 - d) / 2)
      -1, 0: rademacher((1 + 0.3 + c) / 2)
      -1, 1: rademacher((1 - 3*theta^2) / 2)
      0, -1: rademacher((1 + 0.3 + c) / 2)
      0, 0: rademacher(1/2)
      0, 1: rademacher((1 - 0.3 - c) / 2)
      1, -1: rademacher((1 + 3*theta^2) / 2)
      1, 0: rademacher((1 - 0.3 - c) / 2)
      1, 1: rademacher((1 - 0.6 + d) / 2)
train:
  a: {theta: 1/10}
  b: {theta: 1/5}
domains:
  vary:
    theta: (-1/6, 1/3)
expect:
  verdict: optimal
  invariances: {train.count: 58, equal: true}
  bilevel: {train_risk: 47/25, ood_risk: 47/50}
  ood.risk: 47/50
