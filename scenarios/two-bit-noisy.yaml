title: Two noisy bits, where only the zero predictor is invariant
source: after Kamath et al. (2021), Does Invariant Risk Minimization Capture Invariance?
target: Y
features: all
model:
  Y: rademacher(1/2)
  X1: Y * rademacher(alpha)
  X2: Y * rademacher(beta)
train:
  e1: {alpha: 0.245, beta: 0.105}
  e2: {alpha: 0.255, beta: 0.195}
  e3: {alpha: 0.251, beta: 0.302}
expect:                            # Zero has risk 1 everywhere, and X1 / 2 does better in all three domains.
  verdict: not-optimal
  bilevel.predictor: {variables: [], rows.0.prediction.Y: 0}
  bilevel: {train_risk: 3, ood_risk: 1}
  methods.irm.ood_risk: 1
