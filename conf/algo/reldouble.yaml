# Relative double Q-learning
name: reldouble
report: mean  # a, b
