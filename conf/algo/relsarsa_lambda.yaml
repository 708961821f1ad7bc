# Relative SARSA(lambda)
name: relsarsa_lambda
lam: 0.9
replacing: null  # null: true for tiles
