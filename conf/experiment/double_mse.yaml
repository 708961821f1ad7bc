# With twice the step, the mean of double Q-learning's tables has Q-learning's error.
name: double_mse
common: gamma=0.8 sampling=sync algo.clock=global algo.init=exact runs=1000 steps=1e5 exploration=uniform
arms:
  Q-learning, gain 5: algo=q algo.gain=5
  Double, mean, gain 10: algo=double algo.gain=10
  Double, table A, gain 10: algo=double algo.gain=10 algo.report=a
panels:
  - {draw: curves, measure: scaled_mse}
