# g/(n + g), with g from algo.gain
name: auto
