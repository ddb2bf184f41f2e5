title: A parabola on a grid, with a gauge that drifts
target: Y
model:
  X: choice(grid(-2, 2, 5))
  Y: X^2 + choice(-1, 0, 1)
  gauge: Y + drift * bernoulli(1/2)
train:
  calibrated: {drift: 0}
  drifting: {drift: 1}
  positive: {drift: -1, X: "choice(0, 1, 1, 2)"}
domains:
  stable: [X]
features:
  maps:
    constant: 0
    sign: sign(X)
    magnitude: abs(X)
    position: X
    reading: gauge
    both: [X, gauge]
predictors:
  best line: 2
expect:                            # f = X^2 leaves only the noise, whose variance is 2/3.
  verdict: optimal
  invariances.train.maps: [magnitude, position]
  invariances.equal: true
  bilevel: {count: 2, train_risk: 2, ood_risk: 2/3}
  ood.risk: 2/3
  predictors.best line.ood_risk: 4 + 2/3
