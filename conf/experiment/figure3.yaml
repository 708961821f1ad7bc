# Devraj and Meyn's Figure 3: the relative term moves one eigenvalue, the slowest.
name: figure3
common: runs=1 steps=0 algo.gain=paper exploration=uniform
arms:
  Q-learning: algo=q
  Relative Q-learning: algo=relq
panels:
  - {draw: spectrum, matrix: PS, where: {arm: Q-learning}, title: Pair transitions PS}
  - {draw: spectrum, matrix: A, where: {arm: Q-learning}, title: "Q-learning: A_q"}
  - {draw: spectrum, matrix: A, where: {arm: Relative Q-learning}, title: "Relative Q-learning: A"}
