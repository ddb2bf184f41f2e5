title: A label without noise, where invariance alone cannot choose among the perfect maps
source: Ahuja et al. (2021), Invariance Principle Meets Information Bottleneck for Out-of-Distribution Generalization
target: Y
features: all
model:
  X1: bernoulli(1/2)
  Y: X1
  X2: xor(X1, bernoulli(flip))
train:
  e1: {flip: 1/5}
  e2: {flip: 1/10}
expect:
  invariances: {candidates: 15, train.count: 8}
  bilevel: {count: 4, train_risk: 0}
  methods.ib-irm:                  # Of those four, X1 has the least entropy: one bit in each domain.
    count: 1
    objective: 2*log(2)
    solutions.0.map: [X1]
