# The paper's open questions: what delta and mu do to the variance and to the transient.
name: delta_mu
common: gamma=0.9999 runs=400 steps=1e6 algo.gain=paper exploration=uniform
arms:
  μ uniform: algo.mu=uniform
  μ on (6, stay): algo.mu=[5,2]
  μ on (1, stay): algo.mu=[0,0]
  μ empirical: algo.mu=empirical
vary:
  algo.delta: [0.5, 1, 2, 4, 8]
panels:
  - {draw: scan, x: algo.delta, measure: scaled_mse, title: Variance}
  - {draw: scan, x: algo.delta, measure: sup, step: 1000, title: "Transient: after 1,000 steps"}
