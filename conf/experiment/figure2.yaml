# Devraj and Meyn's Figure 2: one entry's scaled error against the central limit theorem.
name: figure2
common: runs=1000 steps=1e6 algo.gain=paper algo.init=[-100,100] exploration=uniform
panels:
  - {draw: histogram, step: 1000}
  - {draw: histogram, step: 10000}
  - {draw: histogram, step: 100000}
  - {draw: histogram, step: 1000000}
