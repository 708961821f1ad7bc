# uniform, or 0.1-greedy for the SARSA rules
name: auto
