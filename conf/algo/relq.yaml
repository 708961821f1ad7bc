# Relative Q-learning
name: relq
