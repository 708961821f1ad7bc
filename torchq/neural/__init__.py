"""Q-learning with neural networks: a `Learner` beside the rules, on torch.func and torch.optim."""
