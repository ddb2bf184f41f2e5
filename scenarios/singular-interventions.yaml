title: Hard interventions that leave the empty set invariant
source: Peters, Bühlmann and Meinshausen (2016), Causal inference by using invariant prediction, remark after Theorem 2
target: Y
model:
  X2: normal(0, var=1)
  X3: -X2 + normal(0, var=1)
  Y: X2 + X3 + normal(0, var=1)
train:
  observed: {}
  without_X2: {X2: 0}
  without_X3: {X3: 0}
expect:                            # Y has variance 2 in each domain, and 1 given both its causes.
  verdict: optimal
  invariances.train.maps: [[], [X2, X3]]
  bilevel: {train_risk: 3, ood_risk: 1, predictor.coefficients: {X2: 1, X3: 1}}
  methods.icp.solutions.0.map: []  # The intersection of the two invariant subsets.
