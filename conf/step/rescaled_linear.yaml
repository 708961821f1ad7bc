# 1/(1 + rate n)
name: RescaledLinear
rate: null  # null: (1 - gamma)/divisor
divisor: 1
