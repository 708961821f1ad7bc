# One schedule while n < at, then another. The defaults are those of Zhao et al.
name: Switch
first: {name: RescaledLinear, rate: null, divisor: 2}
then: {name: Constant, alpha: 0.001}
at: 1000
