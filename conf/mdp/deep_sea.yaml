name: deep_sea
depth: 10
