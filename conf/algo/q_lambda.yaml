# Watkins' Q(lambda)
name: q_lambda
lam: 0.9
replacing: null  # null: true for tiles
