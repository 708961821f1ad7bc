# Sample paths of the scaled error beside the limit superior (15).
name: iterated_logarithm
common: runs=200 steps=1e7 algo.gain=paper exploration=uniform
panels:
  - {draw: envelope}
