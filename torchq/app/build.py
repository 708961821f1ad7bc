"""Makes the problem and the agent that the settings describe."""

import inspect
from typing import Any

import numpy as np

from torchq import checks, problems
from torchq.algorithms import exploration, steps
from torchq.algorithms.agent import Agent
from torchq.algorithms.averaging import Averaging
from torchq.algorithms.catalog import ALGORITHMS
from torchq.app.settings import Options, unknown
from torchq.data.log import Log
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.solvers.solve import solve
from torchq.theory.limit import limit
from torchq.training.live import Environment
from torchq.values import bases

Problem = MDP | Log | Environment
SMALL_BASIS = 200  # features, for continuous observations by default


def problem(options: Options) -> Problem:
    columns = {name: theirs and str(theirs) for name, theirs in options["columns"].items() if theirs != "auto"}
    table: Any = {"columns": columns} | {key: options[key] for key in ("decimal", "encoding", "exact_labels")}
    if options["log"]:
        return Log.load(options["log"], **table)

    def file(path: str, start: Any = None, layout: str | None = None) -> MDP:
        return MDP.load(path, start=start if isinstance(start, list | None) else str(start), layout=layout, **table)

    makers = {name: getattr(problems, name) for name in problems.__all__} | {"file": file, "gym": _gym}
    return _made("mdp", options["mdp"], makers)


def agent(options: Options, source: Problem) -> Agent:
    """One run of the agent; `remade` makes more."""
    algo, gamma, space = dict(options["algo"]), options["gamma"], getattr(source, "space", source)
    kind = ALGORITHMS[checks.choice("algo", algo.pop("name", None), ALGORITHMS)]
    _refuse_unknown("algo", algo, kind, Agent, ALGORITHMS["td"] if "policy" in algo else Agent)
    if not isinstance(algo["averaging"], bool | None):
        algo["averaging"] = Averaging(algo["averaging"])
    exact = algo["init"] == "exact"
    if (exact or algo.get("policy") == "optimal") and not isinstance(source, MDP):
        raise InputError("algo.init=exact and algo.policy=optimal need a model")
    if algo.get("policy") == "optimal":
        algo["policy"] = solve(source, gamma).policy  # type: ignore[arg-type]
    algo |= {
        "init": 0 if exact else algo["init"],
        "step": _schedule("step", options["step"], gamma),
        "exploration": _made("exploration", options["exploration"], vars(exploration)),
        "features": _made("features", options["features"], vars(bases)) or _default_basis(space),
        "seed": options["seed"],
    }
    if options["mdp"]["name"] == "baird" and not options["log"]:
        algo["features"] = algo["features"] or problems.baird_features()
        algo["exploration"] = algo["exploration"] or exploration.Randomized(np.tile([6 / 7, 1 / 7], (7, 1)))
    made = kind(source, gamma, **algo)
    if exact and isinstance(source, MDP):
        return made.remade(init=source.sign * limit(made, made.problem(source), options["sampling"]).table)
    return made


def _gym(id: str, live: bool = False, options: dict[str, Any] | None = None) -> MDP | Environment:
    from torchq.mdp import gym

    options = options or {}
    if not isinstance(options, dict):
        raise InputError(f"mdp.options must be settings, as in +mdp.options.is_slippery=false; got {options!r}")
    env = gym.make(str(id), options)
    return (
        Environment(str(id), **options)
        if checks.flags("mdp.live", live) or gym.why_no_model(env)
        else MDP.from_gymnasium(env)
    )


def _schedule(section: str, node: Any, gamma: float) -> Any:
    if not isinstance(node, dict):
        return node
    node = {key: _schedule(f"{section}.{key}", value, gamma) for key, value in node.items()}
    if node.get("name") == "RescaledLinear":
        divisor = checks.number(f"{section}.divisor", node.pop("divisor", 1), 0, above=True)
        node["rate"] = (1 - gamma) / divisor if node.get("rate") is None else node["rate"]
    return _made(section, node, vars(steps))


def _default_basis(space: Any) -> bases.Basis | None:
    if space.finite:
        return None
    fitting = [
        basis for basis in map(bases.Fourier, range(7, 1, -1)) if basis.size(space) * space.n_actions <= SMALL_BASIS
    ]
    return fitting[0] if fitting else bases.Polynomial(2 if bases.dimensions(space) <= 12 else 1)


def _made(section: str, node: dict[str, Any], makers: dict[str, Any]) -> Any:
    """Calls the maker that the node names, or gives None for auto."""
    arguments = dict(node)
    name = arguments.pop("name", None)
    maker = (lambda: None) if name == "auto" else makers[checks.choice(f"{section}.name", name, makers)]
    _refuse_unknown(section, arguments, maker)
    for key, parameter in inspect.signature(maker).parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"{section}.{key} is needed; add {section}.{key}=...")
    return maker(**arguments)


def _refuse_unknown(section: str, arguments: dict[str, Any], *takers: Any) -> None:
    for key in arguments:
        if not any(key in inspect.signature(taker).parameters for taker in takers):
            raise InputError(unknown(f"{section}.{key}"))
