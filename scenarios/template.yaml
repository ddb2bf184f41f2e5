# A scenario to copy and edit. Every key is described in docs/format.md.
title: A cause and an effect of the label
target: Y                          # What is predicted. The other variables make up X.

parameters:                        # Numbers are exact: 0.1, 1/10 and 10% are the same.
  noise: 1/4

model:                             # An equation or a table for each variable.
  cause: bernoulli(1/2)
  Y: xor(cause, bernoulli(noise))
  effect:
    values: [low, high]
    given: [Y]
    table:                         # A row for each value of Y, in the order of `values`.
      0: [1 - flip, flip]
      1: [flip, rest]

train:                             # A domain sets parameters, or replaces equations.
  lab: {flip: 0.1}
  field: {flip: 0.2, cause: bernoulli(2/3)}
test:                              # These are graded, but not trained on.
  reversed: {flip: 0.9}

domains:                           # E, over which the worst case is taken. Or {vary: {flip: [0, 1]}},
  stable: [cause]                  # or leave it out for just the domains above.

features: subsets                  # Or all, {maps: {...}}, {linear: {grid: [-1, 0, 1]}}.

predictors:                        # Your own predictors, graded beside the others.
  trust the effect: effect == 'high'

expect:                            # `check` exits with 1 if one of these is not so.
  verdict: optimal
  invariances.equal: true
