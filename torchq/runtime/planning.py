"""Resolves an agent's options into a `Plan`. Nothing here changes its arguments or allocates the runs' tables."""

import dataclasses
from collections.abc import Callable

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.rules.exploration import Uniform, UniformUntilLopsided
from torchq.rules.gains import Preconditioner
from torchq.rules.self_tuning import SelfTuning
from torchq.rules.steps import Harmonic, Polynomial, as_schedule
from torchq.runtime import continuous
from torchq.runtime.options import Options
from torchq.runtime.papers_gain import papers_gain, papers_step
from torchq.runtime.plan import Plan
from torchq.runtime.traits import Traits
from torchq.runtime.tuning import FROM_SAMPLES, FROM_USER, MODEL_FREE, Tuning
from torchq.theory.recursion import Exact
from torchq.values.continuous import continuous_layout
from torchq.values.features import TabulatedLayout
from torchq.values.layout import Layout, TableLayout

EXPONENT = 0.7  # of the step that needs no model
GLOBAL_EXPONENT = 0.6  # the same with no preconditioner, where rare pairs need larger steps
DEFINING_THE_RULE = "rule_type", "own_fields"
# What a subclass could redefine in release 0.1.0. It would now be ignored, and the agent would learn something else.
RETIRED_SETTINGS = {"own_options", "unsupported", "default_delta", "default_exploration"}
RETIRED_FACTS = {"tables", "on_policy", "plans_actions", "linearised"}
RETIRED_METHODS = {"choose_step", "choose_preconditioner", "make_gain", "adapt", "next_pause", "reported", "problem"}


def space_of(source: object) -> Space:
    """The space of an agent's first argument."""
    space = getattr(source, "space", source)
    if not isinstance(space, Space):
        raise InputError(
            f"the first argument must be an MDP or tq.Space(n_states, n_actions); got {type(space).__name__}"
        )
    return space


def bare(space: Space) -> Space:
    """The space without its model."""
    return Space(**space.description())


def draft(
    kind: type, traits: Traits, options: Options, origin: Space, like: Plan[Options] | None = None
) -> Plan[Options]:
    """The plan for an algorithm's class, as far as the bare space settles it. `tuned` completes it.

    A setting of a grid takes the form of its parts from the plan `like`.
    """
    _refuse_retired_hooks(kind)
    traits = dataclasses.replace(traits, tables=options.table_count() or traits.tables)
    space = like.space if like else bare(options.sampled(origin))
    layout = like.layout if like else _layout(space, options)
    options = continuous.with_its_clock(options, layout)
    preconditioner = options.preconditioner(layout)
    if isinstance(options.exploration, UniformUntilLopsided) and (traits.on_policy or not layout.tabular):
        options = dataclasses.replace(options, exploration=Uniform())  # there the exploration sways what is learned
    known_rule, has_target = _what_is_known(kind)
    return Plan(
        algorithm=kind.__name__,
        traits=traits,
        known_rule=known_rule,
        has_target=has_target,
        options=options,
        origin=origin,
        space=space,
        layout=layout,
        preconditioner=preconditioner,
        mu=like.mu if like else _reference_law(space, options) if options.delta else None,
        tuning=_automatic(options, layout, preconditioner),
        largest_delta=like.largest_delta if like else options.delta,
        largest_lam=like.largest_lam if like else options.trace_decay(),
    )


def for_all(kind: type, traits: Traits, settings: list[Options], origin: Space) -> Plan[Options]:
    """The draft whose parts have room for every setting of a grid."""
    plan = draft(kind, traits, max(settings, key=lambda options: options.delta), origin)
    return dataclasses.replace(plan, largest_lam=max(options.trace_decay() for options in settings))


def tuned(plan: Plan[Options], solve: Callable[[MDP], Exact]) -> Plan[Options]:
    """A draft with its step size, and with nothing left to choose. `solve` serves only `gain="paper"`."""
    plan.require_finite_q(plan.options.sampled(plan.origin))
    tuning = _tuning(plan, solve)
    settled = dataclasses.replace(plan.options.with_own_choices(plan.layout, tuning), gain="auto", step=tuning)
    return dataclasses.replace(plan, options=settled, tuning=tuning)


def _layout(space: Space, options: Options) -> Layout:
    if options.features is None:
        return TableLayout(space)
    return TabulatedLayout(space, options.features) if space.finite else continuous_layout(space, options.features)


def _refuse_retired_hooks(kind: type) -> None:
    retired = (RETIRED_SETTINGS | RETIRED_FACTS | RETIRED_METHODS).intersection(dir(kind))
    if callable(getattr(getattr(kind, "rule_type", None), "preference", None)):
        retired.add("preference")
    if retired:
        raise InputError(
            f"{kind.__name__} or its rule defines {min(retired)}, which torchq no longer reads; "
            "CHANGELOG.md says what takes its place"
        )


def _what_is_known(kind: type) -> tuple[bool, bool]:
    """Whether the class runs one of torchq's own rules, and whether its `exact` is that rule's limit."""
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("torchq."))
    known_rule = all(getattr(kind, name, None) is getattr(ours, name, None) for name in DEFINING_THE_RULE)
    users_classes = kind.__mro__[: kind.__mro__.index(ours)]
    return known_rule, known_rule or any("exact" in vars(base) for base in users_classes)


def _reference_law(space: Space, options: Options) -> Floats | None:
    """mu as an [S,A] distribution, or None for the empirical one."""
    mu = options.mu
    if mu is None:
        mu = "uniform" if options.features is None else "empirical"
    name = "mu, if it is not a pair or a distribution,"
    if isinstance(mu, str) and checks.choice(name, mu, ("uniform", "empirical")) == "empirical":
        return None
    if not space.finite:
        raise InputError('with continuous observations mu must be "empirical"')
    if isinstance(mu, str):
        return space.admissible / space.n_pairs
    given = checks.array("mu", mu)
    if given.shape == (2,):
        state = checks.indices("mu's state", given[0], space.n_states)
        action = checks.indices("mu's action", given[1], space.n_actions)
        law: Floats = np.zeros(space.shape)
        law[state, action] = 1
    else:
        law = checks.distribution("mu", given, space.shape)
    inadmissible = (law > 0) & ~space.admissible
    if inadmissible.any():
        raise InputError(f"mu gives weight to {space.pair_name(int(inadmissible.argmax()))}, which is inadmissible")
    return law


def _tuning(plan: Plan[Options], solve: Callable[[MDP], Exact]) -> Tuning:
    options = plan.options
    if isinstance(options.gain, str):
        checks.choice("gain, if it is not a number,", options.gain, ("auto", "paper"))
    if options.step is not None and options.gain != "auto":
        raise InputError(f"give either gain or step, not both; gain={options.gain!r} stands for the step g/(n + g)")
    if isinstance(options.step, Tuning):  # resolved before, as in a checkpoint
        return options.step
    if options.step is not None:
        return Tuning.both(as_schedule("step", options.step), FROM_USER)
    if not isinstance(options.gain, str):
        return Tuning.both(Harmonic(options.gain), FROM_USER)
    own = options.own_step()
    if own is not None:
        return Tuning.both(own, MODEL_FREE)
    return options.adjusted_step(plan.tuning if options.gain == "auto" else _papers(plan, solve))


def _papers(plan: Plan[Options], solve: Callable[[MDP], Exact]) -> Tuning:
    options = plan.options
    if not options.delta and plan.preconditioner is not Preconditioner.NONE:
        return Tuning.both(Harmonic(papers_gain(options.gamma, 1.0)), MODEL_FREE)
    problem = options.sampled(plan.origin)
    if not isinstance(problem, MDP):
        raise InputError(
            'gain="paper" needs the true model here; pass an MDP, give the gain as a number, or leave it at "auto"'
        )
    return papers_step(plan.recursion(problem, False, solve), relative=options.delta > 0)


def _automatic(options: Options, layout: Layout, preconditioner: Preconditioner) -> Tuning:
    """A scalar gain tunes itself. Otherwise the step is polynomial, which converges whatever the model."""
    if not layout.space.finite and preconditioner in (Preconditioner.TILE, Preconditioner.NONE):
        return Tuning.both(continuous.step(options, layout), MODEL_FREE)
    exponent = EXPONENT
    scale = 1 / max(options.delta, 1)
    if preconditioner is Preconditioner.NONE:
        exponent = GLOBAL_EXPONENT
        scale /= layout.longest
    if preconditioner in (Preconditioner.PAIR, Preconditioner.NONE) and not options.averaging:
        return Tuning.both(SelfTuning(exponent, scale), FROM_SAMPLES)
    return Tuning.both(Polynomial(exponent, scale), MODEL_FREE)
