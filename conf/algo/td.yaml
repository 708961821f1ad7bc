# TD(0)
name: td
policy: null  # actions or probabilities by state, or optimal; null is uniform
