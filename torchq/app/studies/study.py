"""What a study's file says."""

import dataclasses
import math
from collections.abc import Mapping

from torchq import checks
from torchq.app.settings.schema import Tree
from torchq.errors import InputError

Place = Mapping[str, object]  # an arm, and a value of each setting that varies

SYMBOLS = {"gamma": "γ = ", "algo.delta": "δ = ", "step.alpha": "α = ", "step": "α = ", "arm": "", "algo": ""}


@dataclasses.dataclass(frozen=True)
class Panel:
    """One panel of the study's figure. Each function in `panels` says which fields it reads."""

    draw: str = ""  # that function's name
    title: str = ""
    where: Place = dataclasses.field(default_factory=dict)  # picks the trials
    measure: str = "sup"
    x: str = "steps"
    step: float = math.inf  # by default the last
    slope: tuple[float, float] | None = None
    matrix: str = "A"
    state: int = 0
    action: int = 0
    episodes: tuple[int, int] = (0, 500)  # over which a mean is taken; the curve ends at the last
    limits: tuple[float, float] | None = None  # of the vertical axis
    axes: tuple[str, str] | None = None  # the names of the states' coordinates


@dataclasses.dataclass(frozen=True)
class Study:
    """Its trials are every arm at every combination of the values that vary."""

    name: str
    panels: list[Panel]
    common: str  # overrides for all trials
    arms: dict[str | None, str]  # each arm's own overrides
    vary: dict[str, list[object]]
    untrained: list[Place]  # trials that are only predicted
    same_exploration: bool  # whether all trials explore as the on-policy ones do, unless the command says how

    @classmethod
    def of(cls, experiment: Tree) -> Study:
        """From the settings' `experiment`, whose other keys are free for the file's own use."""
        return cls(
            name=experiment["name"],
            panels=[_panel(panel) for panel in experiment["panels"]],
            common=experiment.get("common", ""),
            arms=experiment.get("arms", {None: ""}),
            vary=experiment.get("vary", {}),
            untrained=experiment.get("untrained", []),
            same_exploration=bool(experiment.get("same_exploration")),
        )


def describe(place: Place) -> str:
    """A place as a title or a legend shows it."""
    return ", ".join(
        f"{SYMBOLS.get(key, f'{key} = ')}{str(value).rpartition('/')[2] if key == 'algo' else value}"
        for key, value in place.items()
    )


def _panel(given: Tree) -> Panel:
    if not isinstance(given, dict):
        raise InputError(f"a panel is a group of settings, such as {{draw: curves, measure: sup}}; got {given!r}")
    for key in given:
        checks.choice("a panel's key", key, (field.name for field in dataclasses.fields(Panel)))
    return Panel(**given)
