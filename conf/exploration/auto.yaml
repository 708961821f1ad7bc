# uniform, and for a table least_visited once a run's counts are lopsided; 0.1-greedy for the SARSA rules
name: auto
