# Sutton and Barto's Example 10.2: on-policy control for the average reward. Relative SARSA stands for differential SARSA.
name: access_control
common: >-
  mdp=access_control gamma=1 algo=sarsa algo.delta=1 step=constant step.alpha=0.01 exploration=epsilon_greedy
  runs=30 steps=2e6
panels:
  - {draw: policy, title: Policy, axes: [Free servers, Priority]}
  - {draw: values, title: Relative value of the best action, axes: [Free servers, Priority]}
  - {draw: curves, measure: reward, limits: [2, 2.8]}
