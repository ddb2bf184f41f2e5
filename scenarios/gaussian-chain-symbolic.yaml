title: The same chain in one domain, as formulas in its noise
source: Arjovsky et al. (2019), Invariant Risk Minimization, Example 1
target: Y
parameters:
  s: (0, inf)
model:
  X1: normal(0, var=s)
  Y: X1 + normal(0, var=s)
  X2: Y + normal(0, var=1)
train:
  only: {}
predictors:
  cause: X1
  effect: s/(s + 1/2) * X2
expect:                            # Given X1, the precision of Y is 1/s + 1. Given nothing, it is 1/(2s).
  verdict: optimal
  erm.predictor.coefficients: {X1: 1/(s + 1), X2: s/(s + 1)}
  erm.train_risk: s/(s + 1)
  predictors.cause.train_risk: s
  predictors.effect.train_risk: 1/(1/(2*s) + 1)
