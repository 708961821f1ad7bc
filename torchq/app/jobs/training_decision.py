"""What a training job recommends: its policy, and what that earns."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.training_summary import NO_LOSS
from torchq.app.output import console
from torchq.app.output.decision import Decision, policy_figure
from torchq.app.output.figures import Drawing
from torchq.app.output.summary import TrainingSummary
from torchq.app.output.tables import TableColumn
from torchq.display.frames import table_rows
from torchq.display.order import natural_order
from torchq.hints import Flags, Ints
from torchq.mdp.model import MDP
from torchq.mdp.policies import NO_ACTION, commonest
from torchq.runtime import readout
from torchq.solvers.optimum import optimum
from torchq.solvers.solutions import axis_names
from torchq.solvers.solve import solve
from torchq.training.losses import losses
from torchq.values.continuous import ContinuousLayout

POINTS_ACROSS = {1: 200, 2: 80}  # at which a continuous space is drawn, by its number of coordinates
NOT_OPTIMAL = "Not optimal"


def on_finite_states(agent: Trainable, summary: TrainingSummary, mdp: MDP | None, policies: Ints) -> Decision:
    """The runs' commonest action in each state. `mdp` is the model that the agent sampled, if there is one."""
    space = agent.space
    chosen, shares = commonest(policies, space.n_actions)
    values = agent.q_values().mean(0)[np.arange(space.n_states), chosen]
    columns: dict[str, TableColumn] = {
        "state": space.states,
        "action": space.action_labels(chosen),
        "share_of_runs": shares,
        "value": values.masked_fill(torch.tensor(chosen < 0), torch.nan),
    }
    if mdp:
        exact = solve(mdp, agent.gamma)
        columns["exact_action"] = space.action_labels(exact.policy)
        columns["exact_value"] = exact.v
    order = natural_order(space.states)
    table = table_rows(columns, order)
    if agent.options.followed_policy() is not None:
        headline = ["This job learned the values of a given policy, so it recommends no actions."]
        return Decision(headline, table, table_title="The value of each state")
    mistaken = None if mdp is None else _mistaken(mdp, agent.gamma, chosen)
    unvisited = _unvisited(agent) & (chosen >= 0)
    cautions = _cautions(summary)
    if mistaken is not None and mistaken.any():
        cautions.append(f"By the model, the action is not optimal in {mistaken.sum():,} of {space.n_states:,} states.")
    if unvisited.any():
        cautions.append(
            f"No run ever acted in {unvisited.sum():,} of the {space.n_states:,} states. "
            "The drawing leaves those out, and their actions in the table rest on no samples."
        )
    figures = policy_figure(
        space.states,
        space.actions,
        np.where(unvisited, NO_ACTION, chosen),
        coordinates=space.coordinates,
        axis_names=axis_names(mdp or space),
        marked=mistaken,
        marked_label=NOT_OPTIMAL,
        caption="The greedy action." if agent.runs == 1 else f"The commonest action of {agent.runs:,} runs.",
    )
    headline = _worth(mdp, agent.gamma, chosen) if mdp and "policy" in summary else []
    highlighted = None if mistaken is None else mistaken[order]
    return Decision(headline + _earnings(summary), table, figures, highlighted, cautions, NOT_OPTIMAL)


def on_continuous_states(agent: Trainable, summary: TrainingSummary, masked: bool) -> Decision | None:
    """There is no table. If some actions are `masked`, there is no drawing either, since it could show those."""
    if agent.options.followed_policy() is not None:
        return None
    return Decision(_earnings(summary), {}, () if masked else _first_policy(agent), cautions=_cautions(summary))


def _mistaken(mdp: MDP, gamma: float, chosen: Ints) -> Flags:
    return mdp.active & ~optimum(mdp, gamma).optimal[np.arange(mdp.n_states), chosen]


def _unvisited(agent: Trainable) -> Flags:
    """[S]. With features, a state learns from others, and so it counts as visited."""
    visits = readout.visits(agent.rule_state) if isinstance(agent, Agent) and agent.resolved.layout.tabular else None
    return np.zeros(agent.space.n_states, bool) if visits is None else visits.sum((0, 2)).numpy() == 0


def _worth(mdp: MDP, gamma: float, chosen: Ints) -> list[str]:
    """What the policy earns by the model, beside the best that can be earned."""
    best, lost = losses(mdp, gamma, chosen[None])
    if not len(lost):
        return []
    worth = console.amount(best - mdp.sign * float(lost[0]))
    paid = "cost" if mdp.minimize else "reward"
    earned = f"an expected total {paid} of {worth} from the start"
    if gamma == 1 and not mdp.episodic:
        earned = f"a long-run average {paid} of {worth} per step"
    is_best = lost[0] <= NO_LOSS * abs(best)
    verdict = "which is the best possible" if is_best else f"which misses the best possible by {lost[0]:.4g}"
    return [f"The learned policy has {earned}, {verdict}."]


def _earnings(summary: TrainingSummary) -> list[str]:
    sentences = console.earned(summary)
    if sentences:
        sentences.append(f"The brackets hold a {100 * summary['confidence']:g}% interval.")
    if "policy" in summary and summary["runs"] > 1:
        policy = summary["policy"]
        sentences.append(
            f"Of {summary['runs']:,} independent runs, {policy['optimal_share']:.1%} found an optimal policy, and "
            f"{policy['within_1_percent_share']:.1%} came within 1% of the best value."
        )
    return sentences or [f"This is the greedy policy after {summary['steps']:,} steps."]


def _cautions(summary: TrainingSummary) -> list[str]:
    settling = summary.get("settling")
    if settling is None or settling["settled"]:
        return []
    return [f"The policy has not settled, so more steps may change it: {console.signs_of_settling(settling)}."]


def _first_policy(agent: Trainable) -> Iterator[Drawing]:
    """The first run's greedy action, on an even grid over the space."""
    space = agent.space
    if space.bounds is None or space.n_coordinates not in POINTS_ACROSS:
        return
    sides = [np.linspace(low, high, POINTS_ACROSS[space.n_coordinates]) for low, high in space.bounds.reshape(2, -1).T]
    points = np.stack(np.meshgrid(*sides, indexing="ij"), -1).reshape(math.prod(map(len, sides)), -1)
    observations = torch.tensor(points).reshape(len(points), *space.bounds.shape[1:])
    yield from policy_figure(
        range(len(points)),
        space.actions,
        _first_actions(agent, observations),
        coordinates=points,
        caption="The first run's greedy action. Where its episodes never go, that rests on no samples.",
    )


def _first_actions(agent: Trainable, observations: torch.Tensor) -> Ints:
    """A rule may have thousands of runs, so only its first is read."""
    if not isinstance(agent, Agent):
        return agent.policy(observations)[0].numpy()
    layout = agent.resolved.layout
    assert isinstance(layout, ContinuousLayout)
    return readout.greedy_policy(layout.values_at(readout.weights(agent.rule_state)[:1], observations))[0].numpy()
