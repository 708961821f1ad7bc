"""Jobs are routed to three servers. The fastest spoils some of its work, which the second must then do again.

python run.py mdp=simulator mdp.path=examples/queue_network.py:network
"""

import torchq as tq

ROOM = 8  # jobs at each server
ARRIVAL_RATE = 2.2
RATES = 2.0, 1.0, 0.4
SPOILT = 0.25
LOST_JOB = 30.0


def step(queues, server, rng):
    """From one arrival to the next. The cost is the number of jobs that the next one finds, and that of any lost."""
    fast = queues[0] + (server == 0)
    middle = queues[1] + (server == 1)
    slow = queues[2] + (server == 2)
    time = rng.exponential(1 / ARRIVAL_RATE)
    done = min(fast, rng.poisson(RATES[0] * time))
    fast -= done
    middle += rng.binomial(done, SPOILT) - min(middle, rng.poisson(RATES[1] * time))
    slow -= min(slow, rng.poisson(RATES[2] * time))
    after = min(fast, ROOM), min(middle, ROOM), min(slow, ROOM)
    lost = fast + middle + slow - sum(after)
    return after, sum(after) + LOST_JOB * lost, False


network = tq.Simulator(step, states=(ROOM + 1,) * 3, actions=["fast", "middle", "slow"], start=(0, 0, 0), minimize=True)


def shortest(length):
    """Routes to the server with the least `length(jobs, rate)`, and among those to the fastest."""
    return {
        queues: network.space.actions[min(range(3), key=lambda k: length(queues[k], RATES[k]))]
        for queues in network.space.states
    }


RULES = {"the shortest queue": lambda jobs, rate: jobs, "the shortest wait": lambda jobs, rate: (jobs + 1) / rate}


def mean_cost(policy):
    return float(network.returns(policy, episodes=1, runs=8, max_steps=1_000_000).mean()) / 1_000_000


if __name__ == "__main__":
    agent = tq.EmpiricalQ(network, gamma=0.9999, runs=8)
    tq.train(agent, network, steps=1e7)
    learned = mean_cost(agent)
    simple = {name: mean_cost(shortest(length)) for name, length in RULES.items()}
    print(f"Mean cost: {learned:.3f} learned", *(f"{cost:.3f} by {name}" for name, cost in simple.items()), sep=", ")
