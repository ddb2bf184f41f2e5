title: I_tr = I, yet the bi-level solution is not o.o.d. optimal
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
  a: {theta: -1/10}
  b: {theta: -1/20}
domains:
  vary:
    theta: (-1/6, 1/3)
expect:
  verdict: not-optimal
  invariances: {candidates: 21147, train.count: 58, equal: true}
  bilevel: {train_risk: 1853/1000, ood_risk: 1, ood_risk.attained: false}
  ood.risk: 47/50
  erm.train_risk: 106489241/61600000
