name: EpsilonGreedy
epsilon: 0.1
