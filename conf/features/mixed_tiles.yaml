# the default for continuous states
name: MixedTiles
tilings: 16
coarsest: 6
finest: 20
bits: 13
