"""The algorithms by their short names."""

from torchq.algorithms.agent import Agent
from torchq.algorithms.double import DoubleQ, RelativeDoubleQ
from torchq.algorithms.q_learning import QLearning, RelativeQ
from torchq.algorithms.sarsa import ExpectedSarsa, Sarsa
from torchq.algorithms.speedy import SpeedyQ
from torchq.algorithms.td import TD, RelativeTD, TDLambda
from torchq.algorithms.variance_reduced import VarianceReducedQ
from torchq.algorithms.zap import RelativeZapQ, ZapQ

ALGORITHMS: dict[str, type[Agent]] = {
    "q": QLearning,
    "relq": RelativeQ,
    "double": DoubleQ,
    "reldouble": RelativeDoubleQ,
    "speedy": SpeedyQ,
    "vrq": VarianceReducedQ,
    "zap": ZapQ,
    "relzap": RelativeZapQ,
    "sarsa": Sarsa,
    "expected_sarsa": ExpectedSarsa,
    "td": TD,
    "reltd": RelativeTD,
    "td_lambda": TDLambda,
}
