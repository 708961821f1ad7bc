# Value lost and the error of Q against the horizon, for plain and relative deep Q-learning, on three problems that never end.
name: deep_horizon
common: runs=8 steps=40000 record=1
arms:
  Plain: algo=dqn
  Relative: algo=reldqn
vary:
  mdp: [access_control, queue, garnet]
  gamma: [0.9, 0.99, 0.999, 0.9999]
panels:
  - {draw: scan, x: horizon, measure: lost, where: {mdp: access_control}, title: Access control}
  - {draw: scan, x: horizon, measure: lost, where: {mdp: queue}, title: Queue}
  - {draw: scan, x: horizon, measure: lost, where: {mdp: garnet}, title: Garnet}
  - {draw: scan, x: horizon, measure: q_sup, where: {mdp: access_control}, title: Access control}
  - {draw: scan, x: horizon, measure: q_sup, where: {mdp: queue}, title: Queue}
  - {draw: scan, x: horizon, measure: q_sup, where: {mdp: garnet}, title: Garnet}
