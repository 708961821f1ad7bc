"""Reads the transition table that Gymnasium's toy-text environments publish, if it does describe the environment."""

from collections.abc import Mapping

import gymnasium
import numpy as np

from torchq.errors import InputError
from torchq.mdp import gym_checks
from torchq.mdp.arguments import OutcomeArguments

HARMLESS_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)


def make(env_id: str, options: Mapping[str, object]) -> gymnasium.Env:
    """Makes a registered environment, and raises an `InputError` if its id or its options are wrong."""
    try:
        return gymnasium.make(env_id, **options)
    except (gymnasium.error.Error, TypeError, KeyError, ModuleNotFoundError) as error:
        raise InputError(f"Gymnasium cannot make {env_id}: {error}") from None


def why_no_model(env: gymnasium.Env) -> str | None:
    """The reason why no exact model can be read from an environment, or None if one can."""
    core = env.unwrapped
    table = _table(core)
    if table is None:
        return "it publishes no transition table"
    if getattr(core, "fickle_passenger", False):
        return "its table leaves out the fickle passenger"
    while isinstance(env, gymnasium.Wrapper):
        if type(env).__name__ not in HARMLESS_WRAPPERS:
            return f"its table leaves out the wrapper {type(env).__name__}"
        env = env.env
    return gym_checks.disagreement(core, table)


def published_outcomes(env: str | gymnasium.Env, options: Mapping[str, object]) -> OutcomeArguments:
    """The outcomes in an environment's table. A time limit is truncation, so it is no part of the model."""
    env = make(env, options) if isinstance(env, str) else env
    if not isinstance(env, gymnasium.Env):
        reason: str | None = f"it is a {type(env).__name__}, not an id or an environment"
    else:
        reason = why_no_model(env)
    if reason:
        raise InputError(f"there is no exact model of this environment: {reason}; train on it live with tq.Environment")
    return _outcomes(env.unwrapped)


def _outcomes(core: gymnasium.Env) -> OutcomeArguments:
    states = _numbers(core.observation_space)
    actions = _numbers(core.action_space)
    rows = [
        (state - states[0], action - actions[0], to - states[0], p, reward, ended)
        for (state, action), outcomes in (_table(core) or {}).items()
        for p, to, reward, ended in outcomes
    ]
    state, action, next_state, probability, rewards, terminated = map(np.array, zip(*rows, strict=True))
    return {
        "state": state,
        "action": action,
        "next_state": next_state,
        "probability": probability,
        "rewards": rewards,
        "terminated": terminated,
        "states": states,
        "actions": actions,
        "start": gym_checks.start(core, states),
    }


def _numbers(space: gymnasium.spaces.Discrete) -> range:
    return range(int(space.start), int(space.start + space.n))


def _table(core: gymnasium.Env) -> gym_checks.TransitionTable | None:
    """`P[state][action]`, if it lists outcomes as the toy-text environments do."""
    if not all(isinstance(space, gymnasium.spaces.Discrete) for space in (core.observation_space, core.action_space)):
        return None
    try:
        return {
            (state, action): [
                (float(p), int(to), float(reward), bool(ended)) for p, to, reward, ended in core.P[state][action]
            ]
            for state in _numbers(core.observation_space)
            for action in _numbers(core.action_space)
        }
    except AttributeError, LookupError, TypeError, ValueError:
        return None
