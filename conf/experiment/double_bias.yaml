# Maximisation bias: the value of a move that is worse than stopping.
name: double_bias
common: mdp=maximization_bias gamma=1 runs=2000 steps=1e5 step=harmonic exploration=uniform
arms:
  Q-learning: algo=q
  Double Q-learning: algo=double
panels:
  - {draw: bias, state: 0, action: 1}
