name: InverseRoot
first: 0.5
hold: 100
