name: maximization_bias
n_gambles: 8
mean: -0.1
spread: 1
