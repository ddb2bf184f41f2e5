title: Pooling leans on an effect of Y
source: Rojas-Carulla et al. (2018), Invariant Models for Causal Transfer Learning
target: Y
model:
  X: normal(0, var=1)
  Y: X + normal(0, var=1)
  Z: gamma*Y + normal(0, var=1)
train:
  first: {gamma: 1}
  second: {gamma: 2}
domains:
  vary: {gamma: [-2, 2]}
expect:                            # ERM leaves Y - f = (3/5 - 2 gamma/5) X + (1 - 2 gamma/5) e - 2/5 n, worst at gamma = -2.
  verdict: optimal
  invariances.train.maps: [[], [X]]
  bilevel: {train_risk: 2, ood_risk: 1}
  erm: {predictor.coefficients: {X: 2/5, Z: 2/5}, ood_risk: 134/25}
  methods.irm-scalar:              # The constraint holds on the whole ellipse a + 3b = 1, 6b² + c² = 3b, for f = aX + bZ + c.
    ties: infinite
    train_risk: 2
    ood_risk: 21/2                 # At b = 1/2 and gamma = -2.
