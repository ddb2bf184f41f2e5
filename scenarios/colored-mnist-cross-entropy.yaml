title: Colored MNIST under cross-entropy
source: Arjovsky et al. (2019), Invariant Risk Minimization
target: Y
loss: cross-entropy
parameters:
  alpha: 1/4
model:
  Y: rademacher(1/2)
  shape: Y * rademacher(alpha)
  colour: Y * rademacher(beta)
train:
  e1: {beta: 0.2}
  e2: {beta: 0.1}
test:
  flipped: {beta: 0.9}
domains:
  vary: {beta: [0, 1]}
expect:
  verdict: optimal
  invariances.train.maps: [[], [shape]]
  invariances.equal: true
  bilevel: {train_risk.approx: 1.12467029, ood_risk.approx: 0.562335145}
  ood.risk: log(4) - 3/4*log(3)
  erm: {train_risk.approx: 0.708926408, ood_risk.approx: 1.51824691}
