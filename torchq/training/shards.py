"""Joins agents that each hold some of one job's runs."""

from collections.abc import Sequence

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.neural.deep_q import DeepQ

SHARED_BUFFERS = "stream", "replay", "allowed"  # never by run, even if their length is the number of runs


def merged(agents: Sequence[Agent | DeepQ]) -> Agent | DeepQ:
    """One agent with all the runs of agents that differ only in which runs they hold, given in order.

    Each must have all the settings of a grid, which then keep their runs together.
    """
    first = agents[0]
    if isinstance(first, DeepQ):
        return _merged_networks(first, [agent.state_dict() for agent in agents], sum(agent.runs for agent in agents))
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


def _merged_networks(first: DeepQ, states: list[dict[str, torch.Tensor]], runs: int) -> DeepQ:
    whole = first.remade(runs=runs).to(first.ensemble.weights.dtype)
    order = torch.arange(runs)
    joined = {}
    for name, tensor in states[0].items():
        parts = [state[name] for state in states]
        if name == "experience.allowed":
            joined[name] = torch.stack(parts).all(0)
        elif name == "experience.transitions":  # whose second axis is the runs
            joined[name] = _joined([part.transpose(0, 1) for part in parts], order).transpose(0, 1)
        else:
            joined[name] = tensor if name == "experience.stream" or not tensor.ndim else _joined(parts, order)
    whole.load_state_dict(joined)
    return whole


def _joined(parts: list[torch.Tensor], order: torch.Tensor) -> torch.Tensor:
    """Along the runs. Tables of counts differ in length, and are filled up with zeros."""
    if all(part.shape[1:] == parts[0].shape[1:] for part in parts):
        lanes = torch.cat(parts)
    else:
        lanes = torch.nn.utils.rnn.pad_sequence([run for part in parts for run in part], batch_first=True)
    return lanes.unflatten(0, (len(order), len(lanes) // len(order)))[order].flatten(0, 1)
