# The predictions alone, with no training.
name: predict
epsilon: null  # for the samples needed; null is half the least gap between actions
delta: 0.05
