title: A cause and an effect of Y, over every linear map
source: Arjovsky et al. (2019), Invariant Risk Minimization, Example 1 and Assumption 8
target: Y
invariance: mean
features: linear
model:
  X1: normal(0, var=s)
  Y: X1 + normal(0, var=s)
  X2: Y + normal(0, var=1)
train:
  e1: {s: 10}
  e2: {s: 20}
domains:
  vary: {s: "(0, 20]"}
objectives:
  v-rex: {beta: 1e12}
expect:
  invariances.train: {count: 2, maps: ["0", X1]}           # The predictors (0, 0) and (1, 0).
  invariances.equal: true
  verdict: not-optimal             # While X2 keeps its equation, it predicts Y with risk 1 at most.
  general_position:
    holds: false
    witness: {X1: 1, X2: 0}
  methods:
    erm.predictor.coefficients: {X1: 1/16, X2: 15/16}
    irm-scalar.predictor.coefficients: {X1: 1, X2: 0}
    v-rex.predictor.coefficients:  # Equal risks force (0, 1), which V-REx nears as beta grows.
      X1.approx: "0.000"
      X2.approx: "1.000"
