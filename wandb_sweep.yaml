# wandb sweep wandb_sweep.yaml, then wandb agent with the id that it prints.
program: run.py
method: grid
metric: {name: errors.sup.mean, goal: minimize}
parameters:
  algo: {values: [q, relq, double]}
  gamma: {values: [0.99, 0.999, 0.9999]}
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - wandb.mode=online
  - ${args_no_hyphens}
