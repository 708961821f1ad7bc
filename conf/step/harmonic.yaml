# gain/(n + offset)
name: Harmonic
gain: 1
offset: 0
