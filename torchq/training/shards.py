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
        joined[name] = states[0][name] if shared else _joined([state[name] for state in states])
    joined["allowed"] = torch.stack([state["allowed"] for state in states]).all(0)
    whole.load_state_dict(joined)
    return whole


def _joined(parts: list[torch.Tensor]) -> torch.Tensor:
    """Along the runs. Tables of counts differ in length, and are filled up with zeros."""
    if all(part.shape[1:] == parts[0].shape[1:] for part in parts):
        return torch.cat(parts)
    return torch.nn.utils.rnn.pad_sequence([run for part in parts for run in part], batch_first=True)
