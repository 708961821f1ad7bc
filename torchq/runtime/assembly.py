"""Makes a rule's parts from a plan.

Per-run tensors come out as broadcast views, so nothing large is allocated yet.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.kernel.bits import INITIAL, fold_in, run_keys, uniform
from torchq.kernel.mistakes import check_methods
from torchq.kernel.primitives import static
from torchq.rules import reviews
from torchq.rules.averaging import Average, LastIterate, MeanIterate, TailMean
from torchq.rules.baselines import UNCONTENDED, Baseline, EmpiricalBaseline, EndAsReference, FixedBaseline, NoBaseline
from torchq.rules.counting import Counting
from torchq.rules.gains import CovarianceGain, Gain, GlobalGain, MatrixGain, PairGain, Preconditioner, TileGain
from torchq.rules.rule import Rule
from torchq.rules.self_tuning import SelfTuning
from torchq.rules.steps import following
from torchq.rules.tuners import Probing, Tuner
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan

MAX_MATRIX = 4096  # weights, for a gain that is updated at every sample
LEAST_HEAD_START = 1e-8  # visits; with none at all, the covariance gain would start infinite
LONG_EPISODE = 100  # sweeps
BYTES_PER_DRAW = 40  # of a random initial value, with its working copies


def assemble(
    plan: Plan[Options], rule_type: type[Rule], own_fields: Callable[[torch.Tensor], dict[str, object]]
) -> Rule:
    """The rule at its initial values. `own_fields` gives the fields that it adds to `Rule`."""
    options = plan.options
    weights = _initial_weights(plan)
    fields: dict[str, Any] = {
        "values": plan.layout.function(weights),
        "baseline": _baseline(plan, weights),
        "tuner": _tuner(plan, weights),
        "average": _average(plan),
        "exploration": options.exploration.as_part(plan.space, options.runs),
        "gamma": options.gamma,
        "gain": options.own_gain(plan.layout, plan.tuning.trajectory, plan.lanes) or _gain(plan),
        **own_fields(weights),
    }
    for field in dataclasses.fields(rule_type):
        value = fields.get(field.name, 0)
        if field.type in (float, int, bool) and isinstance(value, str | list | dict | None):  # as from a YAML file
            raise InputError(f"{field.name} must be a number; got {value!r}")
    return rule_type(**_matched(rule_type, fields))


def _matched(rule_type: type[Rule], fields: dict[str, Any]) -> dict[str, Any]:
    """Refuses a rule that cannot be made from these. A number may follow a schedule."""
    name = rule_type.__name__
    if rule_type.__abstractmethods__:
        raise InputError(f"{name} must define {min(rule_type.__abstractmethods__)}; docs/new-rule.md shows how")
    check_methods(rule_type)
    declared = {field.name: field for field in dataclasses.fields(rule_type)}
    for key in fields.keys() - declared.keys():
        raise InputError(f"own_fields gives {key}, which {name} does not declare; add a line `{key}: float` to it")
    for key in declared.keys() - fields.keys():
        if declared[key].init and declared[key].default is dataclasses.MISSING:
            raise InputError(f"{name} declares {key}, so the agent's own_fields must give it")
    return {key: following(value, -math.inf) if declared[key].type is float else value for key, value in fields.items()}


def require_matrix(width: int, limit: int = MAX_MATRIX) -> None:
    """Refuses a matrix gain on too many weights."""
    if width > limit:
        raise TooLargeError(
            f"a matrix gain on {width:,} weights is past the limit of {limit:,}; use fewer features, "
            "or a rule with a scalar gain"
        )


def _gain(plan: Plan[Options]) -> Gain:
    schedule = plan.tuning.trajectory
    layout = plan.layout
    if plan.options.counts_outcomes():
        return Counting.new(schedule, plan.space, plan.lanes)
    if plan.preconditioner is Preconditioner.NONE:
        return GlobalGain(schedule)
    if plan.preconditioner is Preconditioner.PAIR:
        return PairGain(schedule, plan.zeros(layout.width))  # floats, which spare the loop a conversion
    if plan.preconditioner is Preconditioner.TILE:
        return TileGain(schedule, plan.zeros(layout.width))
    require_matrix(layout.width)
    scratch = plan.zeros(layout.width)
    if plan.preconditioner is Preconditioner.COVARIANCE:
        inverse = layout.inverse_gram() / max(schedule.head_start(), LEAST_HEAD_START)
        return CovarianceGain(schedule, plan.per_lane(inverse), psi=scratch, direction=scratch, image=scratch)
    given = checks.reals("matrix_gain", plan.options.matrix_gain, (layout.size, layout.size))
    transposed = torch.zeros(1, layout.width, layout.width, dtype=torch.float64)
    transposed[0, layout.columns[:, None], layout.columns] = torch.tensor(given).T
    transposed[0, layout.end, layout.end] = 1
    return MatrixGain(schedule, transposed, psi=scratch, direction=scratch)


def _tuner(plan: Plan[Options], weights: torch.Tensor) -> Tuner:
    if not plan.tunes_itself:
        return Tuner()
    schedule = plan.tuning.trajectory
    assert isinstance(schedule, SelfTuning)
    per_pair = plan.preconditioner is Preconditioner.PAIR
    first_gain = schedule.cap(reviews.SHORTEST * (1 if per_pair else plan.layout.size))
    number = plan.zeros()
    flag = plan.zeros(dtype=torch.bool)
    return Probing(
        inverse_gain=plan.filled(1 / first_gain),
        caution=1 / schedule.scale,
        greedy=plan.zeros(plan.layout.width, dtype=torch.bool),
        errors=number,
        leaks=number,
        samples=number,
        end=plan.space.n_states,
        may_lift=static(per_pair and plan.watches_for_the_end),
        lifting=False,
        contended=UNCONTENDED,
        probe=plan.zeros(plan.layout.width),
        total=number,
        exposure=number,
        squares=number,
        before=weights,
        wanted=plan.filled(math.inf),
        flat=flag,
        past_leaks=number,
        longest_lift=number,
    )


def _average(plan: Plan[Options]) -> Average:
    lag = plan.zeros(plan.layout.width)
    if plan.options.averaging:
        return MeanIterate(lag, 0)
    if plan.averages_the_tail:
        return TailMean(lag, by_steps=plan.preconditioner is not Preconditioner.PAIR)
    return LastIterate()


def _baseline(plan: Plan[Options], weights: torch.Tensor) -> Baseline:
    if not plan.largest_delta:
        return NoBaseline()
    if not plan.watches_for_the_end:
        return _baseline_of_mu(plan, weights)
    # A run that tunes itself starts as Q-learning, which it then is throughout if its first episode is short.
    relative = plan.filled(0 if plan.tunes_itself else 1)
    may_rise = plan.layout.tabular and not plan.options.counts_outcomes()
    return EndAsReference(
        continuing=_baseline_of_mu(plan, weights),
        relative=relative,
        held=plan.zeros(),
        ended=plan.zeros(dtype=torch.bool),
        tables=plan.traits.tables,
        end=plan.space.n_states,
        gamma=plan.options.gamma,
        patience=float(LONG_EPISODE * plan.layout.size) if may_rise else math.inf,
    )


def _baseline_of_mu(plan: Plan[Options], weights: torch.Tensor) -> Baseline:
    delta = plan.options.delta
    if plan.mu is None:
        return EmpiricalBaseline(delta, total=plan.zeros(), visits=plan.zeros(), mass=plan.zeros(plan.layout.width))
    gradient = delta * plan.finite_layout.mean_features(torch.from_numpy(plan.mu))
    distinct = weights[:1] if weights.stride(0) == 0 else weights
    # Row by row, so that a run's level is rounded alike however many runs there are.
    rows = distinct.nan_to_num(neginf=0).numpy()
    levels = np.array([np.sum(row * gradient.numpy(), where=gradient.numpy() != 0) for row in rows])
    return FixedBaseline(torch.from_numpy(levels).expand(plan.lanes), gradient[None])


def _initial_weights(plan: Plan[Options]) -> torch.Tensor:
    """[lanes, width]"""
    space = plan.space
    options = plan.options
    given = torch.tensor(options.initial_values(space))
    if not space.finite:
        if given.any():
            raise InputError("with continuous observations the values start at 0; leave init out")
        return plan.zeros(plan.layout.width)
    if given.shape in ((), space.shape):
        return plan.per_lane(plan.finite_layout.weights_for(space.sign * given.expand(1, *space.shape))[0])
    size = BYTES_PER_DRAW * plan.lanes * space.admissible.size
    memory.require(size, f"drawing {options.runs:,} random tables", "lower runs")
    keys = fold_in(run_keys(options.seed, options.first_run, options.runs), INITIAL)
    draws = uniform(fold_in(keys[:, None], torch.arange(plan.traits.tables * space.admissible.size)))
    low, high = given
    return plan.finite_layout.weights_for(space.sign * (low + (high - low) * draws).view(plan.lanes, *space.shape))
