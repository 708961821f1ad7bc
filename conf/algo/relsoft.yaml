# Relative soft Q-learning
name: relsoft
temperature: 1  # in the rewards' units
