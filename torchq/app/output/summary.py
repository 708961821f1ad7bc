"""What summary.json holds for each kind of job. docs/formats.md describes it for users."""

import math
from typing import NotRequired, TypedDict

from torchq.app.settings.schema import Tree

VERSION = 4

type Cell = str | float | None
type Row = dict[str, Cell]


class Interval(TypedDict):
    """A mean over runs, which has no bounds if there is only one; or an estimate from a log."""

    mean: float
    low: float | None
    high: float | None


class Average(Interval):
    """The long-run average that the runs estimate."""

    exact: float


class Played(Interval):
    """What the greedy policies earned in the simulator or the real environment."""

    runs: int
    episodes: int
    cut_episodes: int
    cut_at: int  # steps


class Problem(TypedDict):
    """A model or an environment. A continuous one has no count of states or pairs."""

    name: str
    states: int | None
    actions: int
    pairs: int | None
    minimize: bool


class StepSize(TypedDict):
    """The step's formula, and where it came from."""

    rule: str
    source: str
    gain: NotRequired[Spread]  # over the runs, once a gain that tunes itself has trained
    papers_gain: NotRequired[float | None]  # where the theory has rho*; null if it is infinite


class Spread(TypedDict):
    """The median over runs, and the range of the middle 90%."""

    median: float
    low: float
    high: float


class Exploring(TypedDict):
    """The exploration's class, and the share of the runs that head for the least visited pairs."""

    name: str
    least_visited_share: float


class Approximation(TypedDict):
    """What a learner on continuous states was given, or chose."""

    features: str
    weights: int
    exploration: str
    lam: float
    delta: float


class Network(TypedDict):
    """A neural learner's."""

    module: str
    inputs: int
    input_kind: str  # "coordinates", "features" or "one-hot"
    weights: int
    double: bool
    delta: float
    batch_size: int
    updates: int  # of each run


class Settling(TypedDict):
    """What can be told with no model; `History` explains "changed" and "rare"."""

    settled: bool
    changed: float
    rare: float | None
    undecided_states: NotRequired[int]  # by the first run's counts, if it keeps them


class SamplesNeeded(TypedDict):
    """The steps for every pair to be within epsilon, but for a chance delta; see `theory.SampleSizes`."""

    epsilon: float
    delta: float
    large_deviations: float
    chebyshev: float
    central_limit: float


class Predicted(TypedDict):
    """The numbers of a `theory.Prediction`."""

    assumptions: dict[str, bool]
    rho_star: float
    rho: float
    rate: float | None
    trace: float | None
    action_gap: float
    distance: float
    least_trace: float | None
    pairs: int
    passes_eigenvalue_test: NotRequired[bool]
    best_gain: NotRequired[float | None]
    errors: dict[str, float]  # by measure, alone and with the prefixes noise_ and transient_
    samples_needed: NotRequired[SamplesNeeded]


class Policies(TypedDict):
    """How the runs' greedy policies compare with the optimal one, from the start distribution."""

    optimal_share: float
    optimal_value: float
    evaluated_runs: int
    within_1_percent_share: float
    losing_runs: int
    mean_loss: float
    worst_loss: float


class Speed(TypedDict):
    """Of the training alone."""

    updates_per_second: float
    seconds: float
    backend: str
    threads: int


class Summary(TypedDict):
    """What every job's summary has."""

    notes: list[str]
    settings: Tree


class AgentSummary(Summary):
    """That of a job about one agent, such as `experiment=predict`."""

    torchq_version: str
    algorithm: str
    estimates: str  # "Q", or "H" for a relative rule
    model: Problem
    gamma: float
    runs: int
    steps: int
    seed: int
    sampling: str
    step_size: StepSize
    prediction: Predicted | None


_Earned = TypedDict("_Earned", {"return": Played, "reward": Played}, total=False)  # `return` is a keyword


class TrainingSummary(AgentSummary, _Earned):
    """That of a training job."""

    confidence: float
    errors: dict[str, Interval]
    while_learning: dict[str, Interval]  # what was earned before the last point, by its names in `History`
    exploration: Exploring
    approximation: NotRequired[Approximation]
    network: NotRequired[Network]
    settling: NotRequired[Settling]
    policy: NotRequired[Policies]
    average: NotRequired[Average]
    speed: Speed


class GridSummary(Summary):
    """That of a training job whose runs have different settings."""

    torchq_version: str
    algorithm: str
    model: Problem
    gamma: float
    runs: int  # of each setting
    steps: int
    seed: int
    confidence: float
    measure: str | None  # by which they are ranked
    results: list[dict[str, object]]  # the rows of results.csv
    speed: Speed


class LogSize(TypedDict):
    """A log that was fitted."""

    name: str
    rows: int
    states: int
    actions: int
    minimize: bool
    episodic: bool


class Worth(TypedDict):
    """Of the recommended policy, of the logged behaviour, and the gain or saving of the one over the other."""

    policy: Interval
    today: Interval
    improvement: Interval


class FitSummary(Summary):
    """That of a job on a log. One on features has no optional field, and one with many states no `undecided_states`."""

    torchq_version: str
    algorithm: str
    gamma: float
    confidence: float
    model: LogSize
    changed_states: int
    is_todays: bool  # whether the policy is the logged behaviour in every state
    worth: dict[str, Worth]  # "per_step" and "total", where the log has them
    average: Interval  # the policy's worth per step
    unseen_pairs: NotRequired[int]
    unknown_states: NotRequired[list[object]]
    undecided_states: NotRequired[list[object]]
    most_useful_pairs: NotRequired[list[dict[str, object]]]  # state, action, rows and worth


class SolutionSummary(Summary):
    """That of `algo=exact`. It has the value from the start or, for a continuing model at gamma = 1, the average."""

    torchq_version: str
    algorithm: str
    gamma: float
    horizon: int | None
    model: Problem
    start_value: float | None
    average: dict[str, float | None]  # mean
    residual: float | None  # backward induction leaves none


class StudySummary(Summary):
    """That of a study."""

    experiment: str
    results: list[Row]


def as_json(value: object) -> object:
    """Plain JSON values: null takes the place of a number that is not finite."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
