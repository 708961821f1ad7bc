# Counts outcomes, and solves the counts
name: empirical
