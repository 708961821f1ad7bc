# Sutton and Barto's Example 6.6: Q-learning learns the path along the edge, and falls more often than SARSA.
name: cliff_walk
common: mdp=gridworld gamma=1 step=constant step.alpha=0.5 exploration=epsilon_greedy runs=500 steps=20000
arms:
  SARSA: algo=sarsa
  Q-learning: algo=q
panels:
  - {draw: episodes, measure: return, episodes: [100, 500], limits: [-100, -10]}
  - {draw: policy, where: {arm: SARSA}}
  - {draw: policy, where: {arm: Q-learning}}
  - {draw: differences, measure: return}
