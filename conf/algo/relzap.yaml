# Relative Zap Q-learning
name: relzap
block: auto  # least steps between solves; 0 for every sample
