from . import errors as errors
from . import problems as problems
from . import theory as theory
from .algorithms.agent import Agent as Agent
from .algorithms.double import DoubleQ as DoubleQ
from .algorithms.double import RelativeDoubleQ as RelativeDoubleQ
from .algorithms.empirical import EmpiricalQ as EmpiricalQ
from .algorithms.q_learning import QLearning as QLearning
from .algorithms.q_learning import RelativeQ as RelativeQ
from .algorithms.sarsa import ExpectedSarsa as ExpectedSarsa
from .algorithms.sarsa import Sarsa as Sarsa
from .algorithms.speedy import SpeedyQ as SpeedyQ
from .algorithms.td import TD as TD
from .algorithms.td import RelativeTD as RelativeTD
from .algorithms.td import TDLambda as TDLambda
from .algorithms.variance_reduced import VarianceReducedQ as VarianceReducedQ
from .algorithms.zap import RelativeZapQ as RelativeZapQ
from .algorithms.zap import ZapQ as ZapQ
from .mdp.model import MDP as MDP
from .mdp.space import Space as Space
from .offline.fit import Fit as Fit
from .offline.fit import fit as fit
from .protocols import Learner as Learner
from .protocols import Source as Source
from .rules import exploration as exploration
from .rules import steps as steps
from .rules.averaging import Averaging as Averaging
from .rules.rule import Rule as Rule
from .runtime.options import Options as Options
from .runtime.traits import Traits as Traits
from .solvers.solve import Solution as Solution
from .solvers.solve import evaluate as evaluate
from .solvers.solve import solve as solve
from .sources.gym.environment import Environment as Environment
from .sources.log import Log as Log
from .theory.recursion import Exact as Exact
from .training.checkpoint import load as load
from .training.checkpoint import save as save
from .training.history import History as History
from .training.train import train as train
from .values import bases as bases

__version__: str

def __getattr__(name: str) -> type[Agent]: ...  # an algorithm that is not listed above
