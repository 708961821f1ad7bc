# With the step 1/n, Q-learning's MSE falls like n^(-2(1 - gamma)).
name: slow_rate
common: algo=q step=harmonic runs=200 exploration=uniform
arms:
  per-pair step: sampling=trajectory steps=1e6
  synchronous: sampling=sync steps=1e5
vary:
  gamma: [0.6, 0.7, 0.8, 0.9]
panels:
  - {draw: curves, measure: mse, where: {arm: per-pair step}, slope: [1e4, 1e6]}
  - {draw: curves, measure: mse, where: {arm: synchronous}, slope: [1e3, 1e5]}
