title: Colored MNIST, where the colour has the same best label in both training domains
source: after Arjovsky et al. (2019), and footnote 1 of Toyota & Fukumizu
target: Y
loss: zero-one
invariance: argmin
model:
  Y: rademacher(1/2)
  shape: Y * rademacher(1/4)
  colour: Y * rademacher(beta)
train:
  e1: {beta: 0.2}
  e2: {beta: 0.1}
domains:
  vary: {beta: [0, 1]}
expect:                            # The colour errs with chance beta, and the shape with chance 1/4.
  verdict: not-optimal
  invariances: {train.count: 4, all.count: 2}
  bilevel: {train_risk: 3/10, ood_risk: 1}
  ood.risk: 1/4
  other_notion: {agrees: false, verdict: optimal, ood_risk: 1/4}
