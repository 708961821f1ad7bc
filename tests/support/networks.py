"""Small networks whose updates can be worked out by hand."""

import torch

import torchq as tq

QUICK = {"width": 16, "batch_size": 16, "replay_size": 1000}


class Constant(torch.nn.Module):
    """One value for each action, whatever the state."""

    def __init__(self, inputs, actions):
        super().__init__()
        self.values = torch.nn.Parameter(torch.arange(1.0, actions + 1))

    def forward(self, inputs):
        return self.values + 0 * inputs[:, :1]


def linear(inputs, actions):
    return torch.nn.Linear(inputs, actions)


def trained(source, steps, gamma=0.9, kind=tq.RelativeDeepQ, **options):
    agent = kind(source, gamma, **{"runs": 2} | options)
    tq.train(agent, source, steps, record=False)
    return agent


def remembered(agent, run=0):
    """The replay memory's rows, oldest first until it is full."""
    return agent.state_dict()["experience.transitions"][: int(agent.experience.stored[run]), run]
