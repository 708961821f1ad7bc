gamma: 0.99
steps: 1000
runs: 3
seed: 2
sampling: trajectory
algo:
  gain: auto
  clock: null
  delta: null
  mu: null
  init: 0
  matrix_gain: auto
  averaging: false
  name: relq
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
  name: queue
  n_states: 5
  arrival: 0.3
  service:
  - 0.2
  - 0.5
  service_cost:
  - 0
  - 5
  holding_cost: 1
experiment:
  name: none
