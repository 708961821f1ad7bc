# The headline: variance against the horizon. Q-learning starts at Q*, so that no transient is measured.
# Past gamma = 0.99 the bias of its first, large steps outlasts the run, so there it is only predicted.
name: variance
common: runs=400 algo.gain=paper exploration=uniform
arms:
  Q-learning: algo=q algo.init=exact steps=1e7
  Relative Q-learning: algo=relq steps=1e6
vary:
  gamma: [0.8, 0.9, 0.97, 0.99, 0.999, 0.9999]
untrained:
  - {arm: Q-learning, gamma: 0.999}
  - {arm: Q-learning, gamma: 0.9999}
panels:
  - {draw: scan, x: horizon, measure: scaled_mse}
