# SARSA
name: sarsa
