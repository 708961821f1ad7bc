app_name: torchq
header: "torchq: Q-learning that stays accurate as the discount nears 1, and predicts its own error."
footer: "The manual is in docs/. --cfg job prints the settings of a command, and --hydra-help lists Hydra's own flags."
template: |
  ${hydra.help.header}

  Usage: torchq KEY=VALUE ...   (in a checkout: python run.py KEY=VALUE ...)

    torchq algo=relq gamma=0.9999                  train 1000 runs, and compare them with the exact answer
    torchq mdp=file mdp.path=model.csv             solve your own model
    torchq log=records.csv gamma=0.9999            what a log says to change, and what that gains
    torchq mdp=simulator mdp.path=shop.py:shop     learn from your own step function
    torchq mdp=gym mdp.id=Taxi-v4 gamma=0.99       a Gymnasium environment
    torchq experiment=predict algo=q               the predicted error, with no training
    torchq "algo.gain=[1,10,100]" runs=64          a grid of settings, in one batch
    torchq algo=rule.py:MyQ mdp=shop.py:shop       your own rule, and your own model or simulator
    torchq -m algo=q,relq gamma=0.99,0.9999        a sweep, with one table and figure
    torchq resume=outputs/... steps=1e7            go on from an earlier run

  Which algo? By default, what is best for the source. relq is fast and accurate near gamma = 1.
  empirical counts outcomes, and reaches the least possible error. q is Watkins' rule, and double
  avoids its upward bias. exact solves a model, with no training.

  Main settings:
    gamma      the discount, from 0 to 1; 1 means total or average reward
    horizon    a number of periods to plan a model for
    steps      steps per run; runs: independent runs; seed: their random stream
    record     how many points of the curves to record, or a list of step counts
    sampling   trajectory (one pair a step) or sync (every pair a step)
    algo.gain  g in the step g/(n + g): auto, paper or a number. step=... picks another schedule
    device     auto, cpu or cuda
    wandb.mode offline (sends nothing), online or disabled

  Each run writes summary.json, curves.csv, policy.csv, figures, report.html and a checkpoint to a
  new folder under outputs/; hydra.run.dir=... chooses the folder.

  Choices:

  $APP_CONFIG_GROUPS
  All settings:

  $CONFIG
  ${hydra.help.footer}
