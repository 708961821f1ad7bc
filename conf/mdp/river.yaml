name: river
n_states: 6
