# A straight line from first to last, which it reaches at n = until
name: Linear
first: 0.5
last: 0.01
until: 10000
