# Speedy Q-learning
name: speedy
