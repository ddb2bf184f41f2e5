title: The same chain, in which no conditional distribution is invariant
source: Arjovsky et al. (2019), Invariant Risk Minimization, Example 1
target: Y
model:
  X1: normal(0, var=s)
  Y: X1 + normal(0, var=s)
  X2: Y + shift + normal(0, var=1)
train:
  e1: {s: 10, shift: 0}
  e2: {s: 20, shift: 0}
domains:
  vary:
    s: (0, 20]
    shift: (-inf, inf)
expect:
  verdict: infeasible
  invariances: {train.maps: [], by_mean.maps: [[], [X1]]}
  ood.risk: 20
