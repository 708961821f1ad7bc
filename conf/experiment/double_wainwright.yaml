# The experiment of Zhao et al.: synchronous double Q-learning on Wainwright's model.
name: double_wainwright
common: >-
  algo=double algo.report=a algo.clock=global algo.init=1 step=switch sampling=sync
  mdp=wainwright mdp.reward_noise=0.5 runs=1000 steps=1e5 exploration=uniform
vary:
  gamma: [0.6, 0.7, 0.8, 0.9]
panels:
  - {draw: curves, measure: sup, slope: [100, 1000]}
