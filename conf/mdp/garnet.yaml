name: garnet
n_states: 20
n_actions: 3
branching: 4
seed: 0
reward_noise: 0
termination: 0
