# Soft Q-learning
name: soft
temperature: 1  # in the rewards' units
