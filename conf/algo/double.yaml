# Double Q-learning
name: double
report: mean  # a, b
