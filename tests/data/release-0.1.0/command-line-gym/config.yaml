gamma: 0.9
steps: 1000
runs: 2
seed: 0
sampling: trajectory
algo:
  gain: auto
  clock: null
  delta: null
  mu: null
  init: 0
  matrix_gain: auto
  averaging: false
  name: q
log: null
columns:
  state: auto
  action: auto
  next_state: auto
  probability: auto
  reward: auto
  cost: auto
  terminated: auto
  start: auto
decimal: null
encoding: utf-8
exact_labels: false
confidence: 0.95
device: auto
backend: auto
threads: auto
resume: null
checkpoint_seconds: 30
shards: 1
shard: null
wandb:
  mode: disabled
  project: torchq
  entity: null
  group: null
step:
  name: auto
exploration:
  name: auto
features:
  name: auto
mdp:
  name: gym
  id: FrozenLake-v1
  live: false
  options: {}
experiment:
  name: none
