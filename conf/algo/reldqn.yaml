# Relative deep Q-learning; null stands for the default in docs/networks.md
name: reldqn
network: null  # file.py:name, a function or class that makes your own module
width: null
depth: null
double: null
learning_rate: null
batch_size: null
steps_per_update: null
replay_size: null
