# Relative TD(0)
name: reltd
policy: null  # actions or probabilities by state, or optimal; null is uniform
