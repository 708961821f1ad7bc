name: Randomized
policy: ???  # probabilities by state and action
