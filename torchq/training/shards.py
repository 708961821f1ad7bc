"""Joins agents that each hold some of one job's runs."""

import numpy as np
import torch

from torchq.algorithms.agent import Agent

SHARED_BUFFERS = "stream", "replay", "allowed"  # never by run, even if their length is the number of runs


def merged(agents: list[Agent]) -> Agent:
    """One agent with all the runs of agents that differ only in which runs they hold, given in order.

    Each must have all the settings of a grid, which then keep their runs together.
    """
    first = agents[0]
    groups = [agent.grouping.of_run if agent.grouping else np.zeros(agent.runs) for agent in agents]
    order = torch.from_numpy(np.argsort(np.concatenate(groups), kind="stable"))
    whole = first.remade(runs=sum(agent.runs for agent in agents)).to(first.rule_state.dtype)
    states = [agent.state_dict() for agent in agents]
    joined = {}
    for name, room in whole.state_dict().items():
        shared = name in SHARED_BUFFERS or states[0][name].shape == room.shape
        joined[name] = states[0][name] if shared else _joined([state[name] for state in states], order)
    joined["allowed"] = torch.stack([state["allowed"] for state in states]).all(0)
    whole.load_state_dict(joined)
    return whole


def _joined(parts: list[torch.Tensor], order: torch.Tensor) -> torch.Tensor:
    """Along the runs. Tables of counts differ in length, and are filled up with zeros."""
    if all(part.shape[1:] == parts[0].shape[1:] for part in parts):
        lanes = torch.cat(parts)
    else:
        lanes = torch.nn.utils.rnn.pad_sequence([run for part in parts for run in part], batch_first=True)
    return lanes.unflatten(0, (len(order), len(lanes) // len(order)))[order].flatten(0, 1)
