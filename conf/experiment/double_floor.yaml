# With a constant step, double Q-learning's error levels off in proportion to sqrt(alpha).
name: double_floor
common: algo=double algo.report=a step=constant sampling=sync gamma=0.8 runs=200 steps=2e5 exploration=uniform
arms:
  six-state model: mdp=six_state
  Wainwright's model: mdp=wainwright mdp.reward_noise=0.5
vary:
  step.alpha: [0.001, 0.003, 0.01, 0.03, 0.1]
panels:
  - {draw: scan, x: step.alpha, measure: sup}
