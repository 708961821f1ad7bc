# Watkins' Q-learning
name: q
