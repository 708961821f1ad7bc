# Sutton and Barto's Figure 10.2: SARSA with 8 tilings, greedy from values of 0. A step is shared among the tilings.
name: mountain_car
common: >-
  mdp=mountain_car mdp.time_limit=null gamma=1 algo=sarsa algo.clock=global features=tiles features.tiles=8
  features.tilings=8 step=constant step.alpha=[0.0125,0.025,0.0625] exploration=epsilon_greedy exploration.epsilon=0
  runs=100 steps=130000 record=1
panels:
  - {draw: episodes, measure: length, episodes: [400, 500], limits: [100, 1000]}
