# Regret on the river, where the small reward at the start hides the large one upstream.
name: river_regret
common: mdp=river gamma=0.999 algo=relq runs=100 steps=1e5 record=50
arms:
  Optimistic: exploration=optimistic
  0.1-greedy: exploration=epsilon_greedy
  Falling epsilon: exploration=epsilon_greedy exploration.epsilon={name:Linear,first:1,last:0,until:20000}
  Softmax: exploration=softmax
panels:
  - {draw: curves, measure: regret}
  - {draw: curves, measure: reward}
  - {draw: differences, measure: regret}
