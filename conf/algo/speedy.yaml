# Speedy Q-learning
name: speedy
balanced: null  # weigh the momentum by visits on a trajectory; null: for gamma above 0.9
