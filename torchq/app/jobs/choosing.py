"""What is done with a source when no `algo` is named."""

from torchq.app.jobs import own_code
from torchq.app.settings.overrides import sets_any
from torchq.app.settings.schema import Settings, defaults, unless_auto
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.neural.deep_q import NETWORKS
from torchq.protocols import Source
from torchq.sources.interactive import Interactive

ONLY_FOR_TRAINING = (
    "algo",
    "step",
    "exploration",
    "features",
    "steps",
    "runs",
    "sampling",
    "seed",
    "shard",
    "resume",
    "record",
    "earnings",
)
BYTES_PER_OUTCOME = 60  # in a table of counts, with its spare room
COUNTS_MEMORY = 4e9  # bytes for all runs
USUAL_STEPS = 1_000_000
WHY = {
    "empirical": "No algo was named, so the outcomes are counted and solved, which makes the most of each sample.",
    "relsarsa_lambda": "No algo was named, so it is relative SARSA(lambda), which learns best on continuous states.",
}
WHY_EXACT = "No algo was named, so the model was solved exactly. To learn it from samples, add algo=relq."


def check_horizon(settings: Settings) -> None:
    """Refuses a horizon that the job would ignore."""
    if settings.horizon is None:
        return
    name = settings.algo.get("name")
    if settings.experiment_name != "none":
        raise InputError("horizon solves a model by backward induction, so it does not go with experiment")
    if name not in ("auto", "exact"):
        raise InputError(f"horizon solves a model by backward induction, so it does not go with algo={name}")


def solves_exactly(settings: Settings, given: list[str]) -> bool:
    """A model file is solved, unless the command says something about training. So is any horizon."""
    if settings.horizon is not None:
        return True
    name = settings.algo.get("name")
    others = [override for override in given if override != "algo=auto"]
    if name != "auto" or settings.log or sets_any(others, *ONLY_FOR_TRAINING):
        return name == "exact"
    if settings.mdp.get("name") == "own":
        return isinstance(own_code.problem(settings.mdp["path"], settings.mdp["options"]), MDP)
    return settings.mdp.get("name") == "file"


def names_a_network(settings: Settings) -> bool:
    """Whether the learner is a neural one."""
    return str(settings.algo.get("name")) in NETWORKS


def algorithm(settings: Settings, source: Source) -> object:
    """The name of the learner: the best for a simulator or an environment, if that takes the settings."""
    name = settings.algo.get("name")
    if name != "auto":
        return name
    space = source.space
    if not space.finite:
        needs_a_matrix = settings.algo["matrix_gain"] not in ("auto", "none") or settings.algo["clock"] == "pair"
        return "relq" if needs_a_matrix else "relsarsa_lambda"
    is_an_environment = isinstance(source, Interactive) or (settings.mdp["name"] == "gym" and not settings.log)
    has_a_step = settings.step["name"] != "auto" or settings.algo != defaults()["algo"] | {"name": "auto"}
    if not is_an_environment or has_a_step or settings.features["name"] != "auto":
        return "relq"
    samples = unless_auto(settings.steps, USUAL_STEPS) * (space.n_pairs if settings.sampling == "sync" else 1)
    outcomes = min(space.n_pairs * (space.n_states + 1), samples)
    return "empirical" if BYTES_PER_OUTCOME * outcomes * unless_auto(settings.runs, 1) <= COUNTS_MEMORY else "relq"
