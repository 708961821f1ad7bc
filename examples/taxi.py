"""Gymnasium's Taxi: train on its published model in the fused loop, then play the real environment."""

import torchq as tq

mdp = tq.MDP.from_gymnasium("Taxi-v4")
agent = tq.RelativeQ(mdp, gamma=0.99, runs=4)
tq.train(agent, mdp, steps=1_000_000)

learned = mdp.start @ tq.evaluate(mdp, agent.policy()[0], gamma=0.99)
print(f"Value from the start: {learned:.3f} of a possible {mdp.start @ tq.solve(mdp, gamma=0.99).v:.3f}")
print(f"Mean return in the real environment: {tq.Environment('Taxi-v4').returns(agent, episodes=100).mean():.1f}")
