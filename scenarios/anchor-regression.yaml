title: Anchor regression between partialling out and instrumental variables
source: after Rothenhäusler et al. (2021), Anchor Regression
target: Y
observed: [X]
invariance: mean
model:
  H: normal(0, var=1)
  X: A + H + normal(0, var=1)
  Y: X + 2*H + normal(0, var=1)
train:
  up: {A: 1}
  down: {A: -1}
domains:
  vary: {A: [-5, 5]}
objectives:
  anchor: {gamma: [0, 1, 4, 998]}
expect:
  verdict: infeasible              # The hidden cause makes E[Y | X] depend on A.
  methods:                         # The coefficient is (4 + gamma)/(2 + gamma).
    anchor(gamma=0).predictor.coefficients.X: 2
    anchor(gamma=1).predictor.coefficients.X: 5/3
    anchor(gamma=4).predictor.coefficients.X: 4/3
    anchor(gamma=998).predictor.coefficients.X: 501/500
    erm.predictor.coefficients.X: 5/3
