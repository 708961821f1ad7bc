# Relative TD(lambda)
name: reltd_lambda
policy: null  # actions or probabilities by state, or optimal; null is uniform
lam: 0.5
replacing: null  # null: true for tiles
