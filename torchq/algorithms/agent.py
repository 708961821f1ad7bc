"""The base of every algorithm: an nn.Module that joins options, a plan and a rule. `torchq.runtime` does the work."""

import copy
import dataclasses
import functools
from typing import Any, ClassVar, Self

import torch

from torchq.engine.ledger import Ledger
from torchq.errors import InputError
from torchq.hints import ArrayLike
from torchq.kernel.mistakes import at_the_users_line
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.protocols import Grouping, Learner, Observed, Recording, Scorer, Session, Source, Stored
from torchq.rules.exploration import Exploration
from torchq.rules.rule import Rule
from torchq.runtime import adapted, assembly, loading, planning, players, readout, remaking
from torchq.runtime.grid import GridState, Member
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan
from torchq.runtime.sequences import Sequences, blocks_of, checked, grouping, options_of, sequences_among
from torchq.runtime.session import RuleSession
from torchq.runtime.state import Conversion, RuleState
from torchq.runtime.traits import Traits
from torchq.sources.model import ModelSource
from torchq.theory.differentiation import differentiated
from torchq.theory.recursion import Exact, Recursion, optimal


class Agent(torch.nn.Module, Learner):
    """`runs` independent learners that advance together. All their state is in buffers.

    `space` is an `MDP`, a `Log`, a `Simulator`, an `Environment`, or else a `Space`. `help(tq.Options)`
    explains the options: runs, gain, step, clock, delta, mu, exploration, init, features, matrix_gain, averaging, seed,
    first_run and paired. On a continuous space the read-outs take a batch of observations, which stands in for S.
    """

    rule_type: ClassVar[type[Rule]]
    traits: ClassVar[Traits] = Traits()
    exploration: Exploration

    def __init__(self, space: Space | Source, gamma: float, **options: Any) -> None:
        super().__init__()
        origin = planning.space_of(space)
        self.options = checked(type(self).__name__, self.traits, origin, options | {"gamma": gamma})
        self.gamma = self.options.gamma
        self.runs = self.options.runs
        self._build(self.options, origin)

    def update(
        self,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: ArrayLike = False,
        *,
        truncated: ArrayLike = False,
        next_mask: ArrayLike | None = None,
        next_action: ArrayLike | None = None,
    ) -> None:
        """Learns from one transition per run. Each argument is [runs], or one value for all.

        `reward` is a cost if the space minimises. `next_mask` is [runs, A], and `next_action` is for SARSA.
        """
        observed = Observed(state, action, reward, next_state, terminated, truncated, next_mask, next_action)
        players.player(self.rule_state, next_mask is not None).update(observed)

    def act(self, state: ArrayLike, mask: ArrayLike | None = None) -> torch.Tensor:
        """[runs], the exploring actions for the next step. Its random bits change only when `update` is called."""
        return players.player(self.rule_state, mask is not None).act(state, mask)

    def estimate(self, observations: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S,A], what the rule estimates: H for a relative rule, else Q."""
        return readout.for_user(self.rule_state, readout.scores(self.rule_state, observations))

    def q_values(self, observations: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S,A], the estimate of Q. For a continuing model at gamma = 1, which has none, it is H - <mu, H>."""
        return readout.for_user(self.rule_state, readout.q_values(self.rule_state, observations))

    def policy(self, observations: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S], greedy, with ties to the lowest action; -1 in a state that has no action."""
        return readout.greedy_policy(readout.scores(self.rule_state, observations))

    def average_reward(self) -> torch.Tensor:
        """[runs], delta * <mu, H>: the estimate of the long-run average reward (or cost) as gamma nears 1."""
        return readout.for_user(self.rule_state, readout.baseline(self.rule_state))

    def weights(self) -> torch.Tensor:
        """[runs,k], theta; for a table, the admissible pairs in row-major order."""
        return readout.for_user(self.rule_state, readout.weights(self.rule_state)[:, self.resolved.layout.columns])

    def remade(self, **changes: Any) -> Self:
        """A new, untrained agent from the same arguments, but for the changes. `space=` gives a loaded one a model."""
        return self._made(remaking.with_changes(self.options, self.rule_state, changes))

    def split(self) -> list[Self]:
        """An agent for each of `grouping.settings`, with a copy of that setting's runs."""
        return [self._made(recipe)._with(state) for recipe, state in remaking.by_setting(self.options, self.rule_state)]

    @property
    def resolved(self) -> Plan[Options]:
        """What `options` came to on this space, such as the step size in `resolved.tuning`."""
        return self.rule_state.plan

    # For an algorithm's author.

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        """The fields that `rule_type` adds to `Rule`, given the initial weights."""
        return {}

    def exact(self, mdp: MDP) -> Exact:
        """What the rule's table converges to on a model. By default it is Q*."""
        return optimal(mdp, self.gamma)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        """For `own_fields`: [lanes, *shape] zeros. A lane is one table of one run."""
        return self.resolved.zeros(*shape, dtype=dtype)

    def per_lane(self, tensor: torch.Tensor) -> torch.Tensor:
        """For `own_fields`: a copy of the tensor in each lane."""
        return self.resolved.per_lane(tensor)

    # As a `Learner`, and for the theory.

    @property
    def steps(self) -> int:
        return self.rule_state.steps

    @property
    def grouping(self) -> Grouping | None:
        sequences = sequences_among(type(self.options), vars(self.options))
        return grouping(sequences, self.runs) if sequences else None

    def session(self, source: Source, sampling: str | None, seed: int | None, backend: str) -> Session:
        problem = self.options.sampled(source.space)
        if self.rule_state.synchronous_under(sampling) and not source.can_sweep():
            raise InputError(
                "synchronous sampling needs a model, or a simulator with finite states; "
                f"{source.kind} gives one transition at a time"
            )
        self._fit_to(problem, source.kind)
        return RuleSession(self.rule_state, problem, self._described, sampling, seed, backend)

    def recursion(self, mdp: MDP, sampling: str | None = None) -> Recursion:
        """What the agent would do on a model, as `tq.theory` sees it."""
        if self.grouping:
            raise InputError("the runs have different settings; predict for each of agent.split()")
        problem = self.options.sampled(mdp)
        agent = copy.deepcopy(self) if self.rule_state.lacks_mask_or_sign(problem) else self
        agent._fit_to(problem, "the model")
        recursion = agent._described(problem, sampling)
        trial = functools.partial(agent._trial, mdp, "sync" if recursion.synchronous else "trajectory")
        return dataclasses.replace(recursion, settled=lambda: adapted.settled(recursion, agent.rule_state, trial))

    def scorer(self, runs: int) -> Scorer:
        return readout.scorer(self.rule_state, runs)

    def stored(self) -> Stored:
        return remaking.stored(self.options, self.rule_state, self.state_dict())

    @classmethod
    def restored(cls, space: Space, stored: Stored) -> Self:
        agent = cls._made(remaking.from_stored(space, stored))
        agent.load_state_dict(stored.state)
        return agent.to(stored.dtype)

    @classmethod
    def _made(cls, recipe: remaking.Recipe) -> Self:
        agent = cls(recipe.space, **recipe.arguments)
        vars(agent)["options"] = agent.options.unchecked(**recipe.asked)
        return agent

    def _build(self, options: Options, origin: Space) -> None:
        sequences = sequences_among(type(options), vars(options))
        if sequences:
            self._build_grid(options, origin, sequences)
        else:
            rule = self._planned(planning.draft(type(self), self.traits, options, origin))
            self.rule_state.allocate(rule, self)

    def _planned(self, draft: Plan[Options]) -> Rule:
        """Takes on the plan, and returns the rule at its initial values."""
        self.rule_state = RuleState(draft, self._buffers)
        self.space = draft.space
        vars(self)["exploration"] = draft.options.exploration  # it may be given another epsilon or temperature
        self.rule_state.plan = planning.tuned(draft, self.exact)
        with at_the_users_line(type(self)):
            return assembly.assemble(self.resolved, self.rule_type, self.own_fields)

    def _build_grid(self, options: Options, origin: Space, sequences: Sequences) -> None:
        blocks = blocks_of(sequences, options.runs, options.paired)
        settings = [options_of(block, options, sequences) for block in blocks]
        like = planning.for_all(type(self), self.traits, settings, origin)
        twins = [self._twin(setting) for setting in settings]
        members = []
        for block, twin in zip(blocks, twins, strict=True):
            rule = twin._planned(planning.draft(type(self), self.traits, twin.options, origin, like))
            members.append(Member(block, twin.rule_state, rule, twin._described))
        self.rule_state = GridState(members, sequences, options, self._buffers)
        self.space = like.space
        vars(self)["exploration"] = sequences.get("exploration", self.resolved.options.exploration)
        self.rule_state.allocate_together(twins[0]._rule_for(twins[0].runs + 1), self)

    def _twin(self, options: Options) -> Self:
        """An agent with these options, and no plan or buffers yet."""
        twin = copy.copy(self)
        vars(twin).pop("rule_state", None)
        vars(twin).update(options=options, runs=options.runs, _buffers={})
        return twin

    def _rule_for(self, runs: int) -> Rule:
        """The rule as it would start with so many runs, from values of 0, which take no memory."""
        twin = self._twin(self.options.unchecked(runs=runs))
        options = self.resolved.options.unchecked(runs=runs, init=0.0)
        twin.rule_state = RuleState(dataclasses.replace(self.resolved, options=options), {})
        return assembly.assemble(twin.resolved, self.rule_type, twin.own_fields)

    def _with(self, state: dict[str, torch.Tensor]) -> Self:
        """Takes the buffers of a grid's setting."""
        self.load_state_dict(remaking.fitted(state, self.state_dict()))
        return self.to(state["stream"].device)

    def _described(self, problem: Space, sampling: str | None = None) -> Recursion:
        recursion = readout.recursion(self.rule_state, problem, sampling, self.exact)
        if self.resolved.known_rule and not self.traits.differentiated:
            return recursion
        return differentiated(recursion, self._rule_for)

    def _trial(self, mdp: MDP, sampling: str, runs: int, steps: int) -> RuleState:
        """The state of new runs after some steps."""
        trial = self.remade(runs=runs)
        source = ModelSource(mdp)
        session = trial.session(source, sampling, None, "auto")
        collector = source.collector(trial, session, Recording(False, False, Ledger()))
        while trial.steps < steps:
            collector.ready()(min(steps, session.next_block_end() or steps))
        return trial.rule_state

    def _fit_to(self, problem: Space, kind: str) -> None:
        """Refuses a problem that is not this agent's. A new agent from a bare `Space` takes on its mask and sign."""
        if self.rule_state.lacks_mask_or_sign(problem):
            rebuilt = copy.copy(self)  # so that a refusal leaves this agent whole
            rebuilt._buffers = dict(self._buffers)
            rebuilt._build(remaking.untuned(self.options, self.rule_state), planning.bare(problem))
            vars(self).update(vars(rebuilt.to(self.rule_state.device, self.rule_state.dtype)))
        for part in self.rule_state.by_setting():
            part.plan.require_fit(problem, kind)

    # As an nn.Module.

    def extra_repr(self) -> str:
        return self.rule_state.summary()

    def __setattr__(self, name: str, value: Any) -> None:
        if "rule_state" in vars(self) and self.rule_state.is_an_option(name):
            vars(self)["options"] = self.rule_state.change(self.options, name, value)
            value = getattr(self.options, name)
        elif "rule_state" in vars(self) and name in self._buffers:
            self.rule_state.outdate()
        super().__setattr__(name, value)

    def _apply(self, convert: Conversion, recurse: bool = True) -> Self:
        return super()._apply(self.rule_state.keeping_float64(convert), recurse)

    def _save_to_state_dict(self, destination: dict[str, torch.Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        self.rule_state.trim(destination, prefix)

    def _load_from_state_dict(self, state_dict: dict[str, torch.Tensor], prefix: str, *others: Any) -> None:
        loading.prepare(self.rule_state, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *others)
