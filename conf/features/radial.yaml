name: Radial
centers: 4
width: 0.6
