defaults:
  - _self_
  - algo: auto
  - step: auto
  - exploration: auto
  - features: auto
  - mdp: six_state
  - experiment: none
  - override hydra/help: torchq
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

gamma: 0.999
horizon: null  # a number of steps, to solve a model by backward induction
steps: auto  # 1e6, or fewer where that would take minutes
runs: auto  # 1000, likewise
seed: 0
sampling: trajectory  # or sync
record: auto  # log-spaced points; or a number of evenly spaced ones, or a list of step counts
earnings: null  # whether to record rewards, episodes and regret on a model; null: if the learner chooses its actions

algo:  # what every algorithm takes; a list, as in gain=[1,10], makes a grid with `runs` runs for each setting
  gain: auto  # g in g/(n + g): auto, paper or a number
  clock: null  # pair, global, or tile on continuous states
  delta: null  # null: 1 for a relative rule, else 0
  mu: null  # uniform, empirical, [state, action] or a table
  init: 0  # a number, random, [low, high], or exact to start at the answer
  matrix_gain: auto  # none, covariance or a matrix
  averaging: null  # true, false, or the burn-in in steps; null: a mean of the late iterates, if the gain is auto

log: null  # a table of transitions or of histories, in place of mdp
columns:  # the file's own names, where they differ; null ignores an optional column; a state may be several, as [wear,age]
  {state: auto, action: auto, next_state: auto, probability: auto, reward: auto, cost: auto, terminated: auto, start: auto,
   count: auto, duration: auto, id: auto, time: auto, truncated: auto}
end_states: null  # the states of a table in which an episode is over, as [port,wreck]
period: null  # from one row of a history to the next: 5, month, "15 minutes", or any if only the order counts
day_first: null  # true or false, where 01/02/2024 leaves it unclear
sheet: null  # of an .xlsx file, where several have the columns
decimal: null  # . or , where a file leaves it unclear
encoding: utf-8  # cp1252 for Excel's plain CSV
exact_labels: false  # true lets labels differ only in letter case
confidence: 0.95

device: auto  # cpu, cuda
backend: auto  # fused, torch
threads: auto
resume: null  # an earlier output folder
checkpoint_seconds: 30
shards: 1  # cut the runs into this many jobs, and merge them
shard: null  # set for each of those jobs

wandb:
  mode: ${oc.env:WANDB_MODE,offline}
  project: ${oc.env:WANDB_PROJECT,torchq}
  entity: null
  group: null
  per_run: 0  # how many runs of each setting also log curves of their own

hydra:
  output_subdir: null  # torchq writes config.yaml itself, once it owns the folder
  job:
    name: torchq
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    sweep:
      _target_: torchq.app.cli.SweepStart
