"""Makes the source and the agent that the settings describe."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Collection, Mapping
from types import ModuleType
from typing import cast

from torchq import algorithms, checks, problems
from torchq.algorithms.agent import Agent
from torchq.app.jobs import choosing, own_code
from torchq.app.settings.overrides import is_code
from torchq.app.settings.schema import Settings, Tree, defaults, unknown
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.neural.deep_q import NETWORKS, DeepQ
from torchq.neural.logs import WholeLog
from torchq.neural.options import NetworkOptions
from torchq.protocols import Source
from torchq.rules import exploration, steps
from torchq.rules.averaging import Averaging
from torchq.runtime.grid import ONLY_THE_STEP
from torchq.runtime.sequences import grid, sequence_names
from torchq.solvers.solve import solve
from torchq.sources.gym.environment import Environment
from torchq.sources.log import Log
from torchq.sources.model import as_source
from torchq.theory.limit import limit
from torchq.values import bases

type Trainable = Agent | DeepQ

BAIRDS_EXPLORATION = [[6 / 7, 1 / 7]] * 7


def source(settings: Settings) -> Source:
    """The log if there is one, and otherwise what `mdp` names."""
    if settings.log:
        return WholeLog(log(settings)) if choosing.names_a_network(settings) else log(settings)

    def file(path: str, start: object = None, layout: str | None = None) -> MDP:
        if is_code(path):
            raise InputError(f"mdp=file runs no code; to take a model from that file, write mdp={path}")
        start = start if isinstance(start, list | None) else str(start)
        return MDP.load(path, start=start, layout=layout, **_table_options(settings))

    makers = {name: getattr(problems, name) for name in problems.__all__}
    makers.update(file=file, gym=_gym, **dict.fromkeys(own_code.MDPS_IN_CODE, own_code.problem))
    return as_source(_made("mdp", settings.mdp, makers))


def log(settings: Settings) -> Log:
    """The log that the settings name."""
    return Log.load(str(settings.log), period=settings.period, day_first=settings.day_first, **_table_options(settings))


def model(settings: Settings) -> MDP:
    """The source, for an experiment that needs it to be a model."""
    mdp = source(settings).model
    if mdp is None:
        raise InputError(f"experiment={settings.experiment_name} needs a model, and this source has none")
    return mdp


def features(settings: Settings) -> bases.Basis | None:
    """The basis that the settings name, if any."""
    return _made("features", settings.features, _classes(bases, bases.Basis))


def learner(settings: Settings, source: Source) -> Trainable:
    """A network with one run, or else `agent`."""
    if not choosing.names_a_network(settings):
        return agent(settings, source)
    name = settings.algo["name"]
    known = {field.name for field in dataclasses.fields(NetworkOptions)} - {"gamma", "runs", "seed", "first_run"}
    unset = defaults()["algo"] | {"name": name}
    given = {key: value for key, value in settings.algo.items() if key not in unset or value != unset[key]}
    _refuse_unknown("algo", given, known)
    for group, remedy in ("step", "algo.learning_rate"), ("features", "algo.network"):
        if getattr(settings, group)["name"] != "auto":
            raise InputError(f"{group}= is for tables and linear features; with algo={name}, use {remedy}")
    options: Tree = {key: _with_schedules(f"algo.{key}", value, settings.gamma) for key, value in given.items()}
    options.update(network=own_code.network(settings.algo), exploration=_exploration(settings), seed=settings.seed)
    return NETWORKS[name](source, settings.gamma, **options)


def agent(settings: Settings, source: Source) -> Agent:
    """One run of each setting; `sized` makes more. Lists among the settings make a grid of every combination."""
    options: Tree = {key: _with_schedules(f"algo.{key}", value, settings.gamma) for key, value in settings.algo.items()}
    options.pop("name", None)
    catalog = algorithms.catalog()
    name = choosing.algorithm(settings, source)
    kind = own_code.algorithm(str(name)) if is_code(name) else catalog[checks.choice("algo", name, catalog)]
    own_keywords = inspect.signature(kind).parameters.keys() - {"space", "gamma", "options"}
    _refuse_unknown("algo", options, own_keywords | {field.name for field in dataclasses.fields(kind.traits.options)})
    if not isinstance(options["averaging"], bool | None):
        options["averaging"] = Averaging(options["averaging"])
    starts_exact = options["init"] == "exact"
    if starts_exact:
        options["init"] = 0
    if options.get("policy") == "optimal":
        options["policy"] = solve(_model_for_answers(source), settings.gamma).policy
    options["step"] = _schedule("step", settings.step, settings.gamma)
    options["exploration"] = _exploration(settings)
    options["features"] = features(settings)
    options["seed"] = settings.seed
    if settings.mdp["name"] == "baird" and not settings.log:
        options["features"] = options["features"] or problems.baird_features()
        options["exploration"] = options["exploration"] or exploration.Randomized(BAIRDS_EXPLORATION)
    sequences = {
        key: options[key]
        for key in options
        if key in sequence_names(kind.traits.options) and isinstance(options[key], list)
    }
    made = kind(source, settings.gamma, **options | (grid(1, **sequences) if sequences else {}))
    if starts_exact:
        if not sequences.keys() <= ONLY_THE_STEP:
            raise InputError("algo.init=exact needs one answer, so only the gain or the step may be a list")
        one = made.split()[0] if sequences else made
        table = limit(one.recursion(_model_for_answers(source), settings.sampling)).table
        return made.remade(init=source.space.sign * table)
    return made


def sized[Kind: Trainable](template: Kind, first: int, last: int) -> Kind:
    """The agent whose settings each have those of the job's runs."""
    return cast(Kind, template.remade(runs=template.runs * (last - first), first_run=first))


def one_setting(template: Agent, job: str) -> Agent:
    """For a job that takes no grid."""
    if template.grouping:
        raise InputError(f"{job} takes one setting, not a list; sweep over several with -m, as in algo.gain=1,10")
    return template


def _table_options(settings: Settings) -> Tree:
    return {
        "columns": {name: theirs for name, theirs in vars(settings.columns).items() if theirs != "auto"},
        "decimal": settings.decimal,
        "encoding": settings.encoding,
        "exact_labels": settings.exact_labels,
        "sheet": settings.sheet,
        "end_states": settings.end_states,
    }


def _gym(id: str, live: bool = False, options: Tree | None = None) -> MDP | Environment:
    from torchq.mdp import gym

    options = options or {}
    if not isinstance(options, dict):
        raise InputError(f"mdp.options must be settings, as in +mdp.options.is_slippery=false; got {options!r}")
    env = gym.make(str(id), options)
    if checks.flags("mdp.live", live) or gym.why_no_model(env):
        return Environment(str(id), **options)
    return MDP.from_gymnasium(env)


def _model_for_answers(source: Source) -> MDP:
    if source.model is None:
        raise InputError("algo.init=exact and algo.policy=optimal need a model")
    return source.model


def _exploration(settings: Settings) -> object:
    kinds = _classes(exploration, exploration.Exploration)
    node = {
        key: _with_schedules(f"exploration.{key}", value, settings.gamma) for key, value in settings.exploration.items()
    }
    return _made("exploration", node, kinds)


def _with_schedules(section: str, value: object, gamma: float) -> object:
    """A group of settings that has a name stands for a schedule, in a list too."""
    if isinstance(value, list):
        return [_with_schedules(section, entry, gamma) for entry in value]
    return _schedule(section, value, gamma) if isinstance(value, dict) and "name" in value else value


def _schedule(section: str, node: Tree, gamma: float) -> object:
    """One, or a list with one for each combination of the node's lists."""
    node = {key: _with_schedules(f"{section}.{key}", value, gamma) for key, value in node.items()}
    lists = {key: value for key, value in node.items() if isinstance(value, list)}
    if lists:
        rows = itertools.product(*lists.values())
        return [_schedule(section, node | dict(zip(lists, row, strict=True)), gamma) for row in rows]
    if node.get("name") == "RescaledLinear":
        divisor = checks.number(f"{section}.divisor", node.pop("divisor", 1), 0, above=True)
        if node.get("rate") is None:
            node["rate"] = (1 - gamma) / divisor
    makers: dict[str, Callable[..., steps.Schedule]] = {"RescaledLinear": steps.RescaledLinear}
    return _made(section, node, makers | _classes(steps, steps.Schedule))


def _classes(module: ModuleType, base: type) -> dict[str, type]:
    """The module's kinds of something, by name."""
    kinds = {name: kind for name, kind in vars(module).items() if base in getattr(kind, "__mro__", ())[1:]}
    return {name: kind for name, kind in kinds.items() if not inspect.isabstract(kind)}


def _made[Made](section: str, node: Tree, makers: Mapping[str, Callable[..., Made]]) -> Made | None:
    """Calls the maker that the node names with its other entries, or gives None for auto."""
    arguments = dict(node)
    name = arguments.pop("name", None)
    if name == "auto":
        _refuse_unknown(section, arguments, ())
        return None
    maker = makers[checks.choice(f"{section}.name", name, makers)]
    parameters = {
        key: parameter
        for key, parameter in inspect.signature(maker).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    _refuse_unknown(section, arguments, parameters)
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"{section}.{key} is needed; add {section}.{key}=...")
    return maker(**arguments)


def _refuse_unknown(section: str, arguments: Tree, known: Collection[str]) -> None:
    for key in arguments:
        if key not in known:
            raise InputError(unknown(f"{section}.{key}"))
