# Zap Q-learning
name: zap
block: auto  # least steps between solves; 0 for every sample
