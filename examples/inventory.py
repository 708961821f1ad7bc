"""Inventory control from a model in a CSV file: how much to order at each stock level.

In inventory.csv a shop holds up to 8 units and daily demand is 0 to 3. An order costs 6 plus 1 a unit,
a unit costs 0.3 a night to keep, and a lost sale costs 8.
"""

from pathlib import Path

import torchq as tq

mdp = tq.MDP.load(Path(__file__).with_name("inventory.csv"))
exact = tq.solve(mdp, gamma=1)
print(f"Least average cost: {exact.average:.3f} a day")

agent = tq.RelativeQ(mdp, gamma=1, runs=100)
history = tq.train(agent, mdp, steps=1_000_000)
print(f"Learned average cost: {agent.average_reward().mean():.3f}; {history['optimal'][-1]:.0%} of runs are optimal")
for stock, action in zip(mdp.states, mdp.action_labels(agent.policy()[0]), strict=True):
    print(f"With {stock} in stock: {action}")
