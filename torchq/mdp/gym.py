"""Reads the transition table that Gymnasium's toy-text environments publish."""

from typing import Any

import gymnasium
import numpy as np

from torchq.errors import InputError

HARMLESS_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)


def make(env_id: str, options: dict[str, Any]) -> Any:
    try:
        return gymnasium.make(env_id, **options)
    except (gymnasium.error.Error, TypeError, KeyError, ModuleNotFoundError) as error:
        raise InputError(f"Gymnasium cannot make {env_id}: {error}") from None


def why_no_model(env: Any) -> str | None:
    """Why the environment's table, if any, does not describe it."""
    if not hasattr(env.unwrapped, "P") or not isinstance(env.unwrapped.observation_space, gymnasium.spaces.Discrete):
        return "it publishes no transition table"
    if getattr(env.unwrapped, "fickle_passenger", False):
        return "its table leaves out the fickle passenger"
    while isinstance(env, gymnasium.Wrapper):
        if type(env).__name__ not in HARMLESS_WRAPPERS:
            return f"its table leaves out the wrapper {type(env).__name__}"
        env = env.env
    return None


def published_outcomes(env: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `MDP.from_outcomes`. A time limit is truncation, so it is no part of the model."""
    env = make(env, options) if isinstance(env, str) else env
    if (
        reason := why_no_model(env)
        if isinstance(env, gymnasium.Env)
        else f"it is a {type(env).__name__}, not an id or an environment"
    ):
        raise InputError(f"there is no exact model of this environment: {reason}; train on it live with tq.Environment")
    core = env.unwrapped
    states, actions = (
        range(int(space.start), int(space.start + space.n)) for space in (core.observation_space, core.action_space)
    )
    rows = [
        (state - states[0], action - actions[0], to - states[0], p, reward, ended)
        for state in states
        for action in actions
        for p, to, reward, ended in core.P[state][action]
    ]
    start = getattr(core, "initial_state_distrib", None)
    if start is None:
        start = np.bincount([env.reset(seed=seed)[0] - states[0] for seed in range(1000)], minlength=len(states)) / 1000
    names = "state", "action", "next_state", "probability", "rewards", "terminated"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)) | {
        "states": states,
        "actions": actions,
        "start": start,
    }
