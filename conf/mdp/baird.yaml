# @package _global_
# Baird's model with his features and exploration, started away from the answer.
mdp:
  name: baird
algo:
  matrix_gain: none
  init: [0, 10]
