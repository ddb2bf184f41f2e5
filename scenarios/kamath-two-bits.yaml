title: Two bits, where the constraint of IRMv1 admits a predictor that is not invariant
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
test:
  flipped: {beta: 9/10}
domains:
  vary: {beta: [0, 1]}
objectives:
  irmv1: {lambda: [1, 100, 10000]}
  v-rex: {beta: 10}                # Krueger et al. (2021): the sum of the risks plus beta times their variance.
  mm-rex: {lambda: [0, -1]}        # The same paper. At 0 it is group DRO.
expect:
  verdict: optimal
  methods:                         # `compare` checks these, and `check` the others.
    irm: {ood_risk: 9/25, gap: 0}
    irm-scalar:                    # Its risk is 1/2 + sqrt(7)*(2*beta - 1)/8.
      status: exact
      count: 1
      predictor.rows.3.prediction.Y: (5 + sqrt(7))/8       # At X1 = 1, X2 = 1.
      predictor.rows.2.prediction.Y: (5 - sqrt(7))/8       # At X1 = 1, X2 = -1.
      risks.flipped: 1/2 + sqrt(7)/10
      ood_risk: 1/2 + sqrt(7)/8
    mri:                           # Huh & Baidya (2022): (4/5)·X1.
      predictor.variables: [X1]
      predictor.rows.1.prediction.Y: 4/5
    group-dro.objective: 9/28      # The Bayes risk of e2, the harder domain.
    mm-rex(lambda=0).objective: 9/28
