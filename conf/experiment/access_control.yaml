# Sutton and Barto's Example 10.2: on-policy control for the average reward. Relative SARSA stands for differential SARSA.
name: access_control
common: mdp=access_control gamma=1 runs=30 steps=2e6
arms:
  SARSA: algo=sarsa algo.delta=1 algo.mu=empirical step=constant step.alpha=0.01 exploration=epsilon_greedy
  Relative Q-learning: algo=relq
panels:
  - {draw: policy, where: {arm: SARSA}, axes: [Free servers, Priority]}
  - {draw: policy, where: {arm: Relative Q-learning}, axes: [Free servers, Priority]}
  - {draw: values, where: {arm: SARSA}, axes: [Free servers, Priority]}
  - {draw: values, where: {arm: Relative Q-learning}, axes: [Free servers, Priority]}
