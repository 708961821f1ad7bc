name: Tiles
tiles: 4
tilings: 4
