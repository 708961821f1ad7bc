"""A shop whose orders take two days to arrive, and whose unmet demand is lost. No base-stock rule is optimal here.

python run.py mdp=simulator mdp.path=examples/lead_time.py:shop
"""

import torchq as tq

SHELF = 20
LARGEST_ORDER = 8
MEAN_DEMAND = 4.0
HOLDING = 1.0  # for each item left over
LOST_SALE = 4.0


def step(state, order, rng):
    stock, coming = state
    demand = rng.poisson(MEAN_DEMAND)
    left = max(stock - demand, 0)
    cost = HOLDING * left + LOST_SALE * max(demand - stock, 0)
    return (min(left + coming, SHELF), order), cost, False


shop = tq.Simulator(step, states=(SHELF + 1, LARGEST_ORDER + 1), actions=LARGEST_ORDER + 1, start=(0, 0), minimize=True)


def base_stock(level):
    """Orders what brings the stock, with what is coming, up to the level."""
    return {state: min(max(level - sum(state), 0), LARGEST_ORDER) for state in shop.space.states}


def daily_cost(policy):
    """The same seed gives every policy the same demands."""
    return float(shop.returns(policy, episodes=1, runs=8, max_steps=1_000_000).mean()) / 1_000_000


if __name__ == "__main__":
    agent = tq.EmpiricalQ(shop, gamma=0.9999, runs=8)
    tq.train(agent, shop, steps=1e7)
    learned = daily_cost(agent)
    simple, level = min((daily_cost(base_stock(level)), level) for level in range(6, 18))
    print(f"Cost a day: {learned:.3f} learned, and {simple:.3f} for the best base-stock level, {level}")
