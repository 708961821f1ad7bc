# scale/n^exponent
name: Polynomial
exponent: 0.7
scale: 1
