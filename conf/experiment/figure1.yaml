# Devraj and Meyn's Figure 1: the sup error of Q-learning at both gains, and of relative Q-learning.
name: figure1
common: runs=500 steps=1e6 exploration=uniform
arms:
  Q-learning, gain 1/(1-γ): algo=q algo.gain=paper
  Q-learning, gain 1/(1-γρ*): algo=q algo.gain=1.5297
  Relative Q-learning: algo=relq algo.gain=paper
vary:
  gamma: [0.999, 0.9999]
panels:
  - {draw: curves, measure: sup, where: {gamma: 0.999}}
  - {draw: curves, measure: sup, where: {gamma: 0.9999}}
