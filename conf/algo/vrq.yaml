# Variance-reduced Q-learning
name: vrq
recentring: null  # sweeps in the first epoch
iterations: null
