title: Two bits, where the full bi-level problem finds the invariant predictor
source: after Kamath et al. (2021), Does Invariant Risk Minimization Capture Invariance?
target: Y
parameters:
  alpha: 1/10
model:
  Y: rademacher(1/2)
  X1: Y * rademacher(alpha)
  X2: Y * rademacher(beta)
train:
  e1: {beta: 1/5}
  e2: {beta: 1/4}
domains:
  vary: {beta: [0, 1]}
expect:                            # f = (1 - 2 alpha) X1 has risk 4 alpha (1 - alpha) in every domain.
  verdict: optimal
  invariances.train.maps: [[], [X1]]
  bilevel: {train_risk: 18/25, ood_risk: 9/25}
