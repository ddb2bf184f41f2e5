title: Lung cancer in two hospitals with different X-ray machines
source: the Asia network of Lauritzen & Spiegelhalter (1988), with the probabilities of the bnlearn repository
target: lung
observed: [smoke, bronc, xray, dysp]
model:
  asia: {values: [yes, no], table: [0.01, rest]}
  smoke: {values: [yes, no], table: [0.5, rest]}
  tub: {values: [yes, no], given: [asia], table: {yes: [0.05, rest], no: [0.01, rest]}}
  lung: {values: [yes, no], given: [smoke], table: {yes: [0.1, rest], no: [0.01, rest]}}
  bronc: {values: [yes, no], given: [smoke], table: {yes: [0.6, rest], no: [0.3, rest]}}
  either: {values: [yes, no], given: [lung, tub], table: {"no, no": no, else: yes}}
  xray: {values: [yes, no], given: [either], table: {yes: [0.98, rest], no: [0.05, rest]}}
  dysp:
    values: [yes, no]
    given: [bronc, either]
    table:
      yes, yes: [0.9, rest]
      yes, no: [0.8, rest]
      no, yes: [0.7, rest]
      no, no: [0.1, rest]
train:
  city: {}
  rural:
    smoke: {table: [0.3, rest]}
    xray: {given: [either], table: {yes: [0.9, rest], no: [0.2, rest]}}
domains:
  stable: [smoke]
expect:
  verdict: not-optimal
  invariances.train.maps: [[smoke], [smoke, bronc], [smoke, dysp], [smoke, bronc, dysp]]
  invariances.all.maps: [[smoke]]
  bilevel: {train_risk.approx: 0.290799153, ood_risk.approx: 0.826948152}
  ood.risk.approx: 0.325082973
  erm: {train_risk.approx: 0.16356203, ood_risk.approx: 2.10763469}
