name: forest
n_states: 20
fire: 0.1
old_reward: 4
old_harvest: 2
