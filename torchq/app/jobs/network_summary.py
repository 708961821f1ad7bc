"""What a summary says of a neural learner."""

from torchq.app.output.summary import Network, StepSize
from torchq.neural.deep_q import DeepQ
from torchq.neural.minibatches import ByState, OneHot
from torchq.rules.steps import as_schedule

FROM_A_LOG = (
    "A network's greedy policy can be worse than the logged practice, above all with actions that the log seldom "
    "shows. With no algo, a log gets a cautious policy and an interval for its value."
)
ENDED = "Its episodes end, so the end is the reference, and the relative term played no further part."


def step_size(agent: DeepQ) -> StepSize:
    """The optimiser's."""
    return StepSize(rule=as_schedule("learning_rate", agent.options.learning_rate).formula(), source="Adam")


def network(agent: DeepQ) -> Network:
    """Its shape, and how it was trained."""
    options = agent.options
    kinds = {OneHot: "one-hot", ByState: "coordinates" if options.features is None else "features"}
    return Network(
        module="your own" if options.network else f"{options.depth} hidden layers of {options.width}",
        inputs=agent.experience.n_inputs,
        input_kind=kinds.get(type(agent.experience.inputs), "coordinates"),
        weights=agent.ensemble.architecture.size,
        double=options.double,
        delta=options.delta,
        batch_size=options.batch_size,
        updates=agent.updates,
    )


def notes(agent: DeepQ, from_a_log: bool) -> list[str]:
    """What a reader of its results should know."""
    found = [FROM_A_LOG] if from_a_log else []
    if agent.options.delta and agent.experience.has_ended.all():
        found.append(ENDED)
    return found
