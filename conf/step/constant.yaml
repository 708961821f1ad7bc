name: Constant
alpha: 0.01
