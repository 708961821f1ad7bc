# Relative Q(lambda)
name: relq_lambda
lam: 0.9
replacing: null  # null: true for tiles
