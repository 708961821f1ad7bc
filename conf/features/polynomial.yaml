name: Polynomial
degree: 3
