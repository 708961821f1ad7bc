"""Joins agents that each hold some of one job's runs."""

import torch

from torchq.algorithms.agent import Agent

SHARED_BUFFERS = "stream", "replay", "allowed"  # never by run, even if their length is the number of runs


def merged(agents: list[Agent]) -> Agent:
    """One agent with all the runs of agents that differ only in which runs they hold, given in order."""
    first = agents[0]
    whole = first.remade(runs=sum(agent.runs for agent in agents)).to(first.rule_state.dtype)
    states = [agent.state_dict() for agent in agents]
    joined = {}
    for name, room in whole.state_dict().items():
        shared = name in SHARED_BUFFERS or states[0][name].shape == room.shape
        joined[name] = states[0][name] if shared else torch.cat([state[name] for state in states])
    joined["allowed"] = torch.stack([state["allowed"] for state in states]).all(0)
    whole.load_state_dict(joined)
    return whole
