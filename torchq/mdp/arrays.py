"""Turns dense and sparse transition arrays into the arguments of `MDP.from_outcomes`."""

from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import numpy as np
import scipy.sparse

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike, Flags, Floats, Ints, LabelsLike, Numbers
from torchq.mdp import labels
from torchq.mdp.arguments import LabelOptions, OutcomeArguments, PairOptions

type Sparse = scipy.sparse.sparray | scipy.sparse.spmatrix
type Matrix = Numbers | Sparse
type MatrixLike = ArrayLike | Sparse | Sequence[ArrayLike | Sparse]

LAYOUTS = {"sas": "P[s,a,s']", "ass": "P[a,s,s']"}
FORBIDDING = {"rewards": -np.inf, "costs": np.inf}  # the payment that makes a pair inadmissible


class _Moves(NamedTuple):
    """The entries of P, one per outcome."""

    layout: str
    shape: tuple[int, int]  # states, actions
    row: Ints  # of P as a matrix with a row for each pair
    state: Ints
    action: Ints
    next_state: Ints
    probability: Floats


def product_form(
    P: MatrixLike, paid: tuple[str, object], mask: object, terminated: object, layout: str, options: LabelOptions
) -> OutcomeArguments:
    """The outcomes of a model whose P has a row for every state and action, as `MDP.from_arrays` describes."""
    checks.choice("layout", layout, LAYOUTS)
    moves = _moves(P, layout)
    states = _labels("states", options.get("states"), moves.shape[0])
    actions = _labels("actions", options.get("actions"), moves.shape[1])
    name, amounts = paid
    amounts = labels.aligned(name, amounts, states, actions, building=True)
    mask = labels.aligned("mask", mask, states, actions, missing=False, building=True)
    reward = _per_outcome(name, amounts, moves).astype(np.float64)
    admissible = _admissible(name, reward, mask, moves)
    kept = admissible[moves.state, moves.action]
    _refuse_unusable(name, reward, kept, moves)
    ended = None
    if terminated is not None:
        terminated = labels.aligned("terminated", terminated, states, actions, building=True)
        ended = _per_outcome("terminated", terminated, moves)[kept]
    return {
        "state": moves.state[kept],
        "action": moves.action[kept],
        "next_state": moves.next_state[kept],
        "probability": moves.probability[kept],
        "rewards": reward[kept] if name == "rewards" else None,
        "costs": reward[kept] if name == "costs" else None,
        "terminated": ended,
        **options,
        "states": states,
        "actions": actions,
        "mask": admissible,
    }


def pairs_form(
    state: ArrayLike, action: ArrayLike, P: MatrixLike, paid: tuple[str, object], options: PairOptions
) -> OutcomeArguments:
    """The outcomes of a model whose P has a row for each listed pair, as `MDP.from_pairs` describes."""
    matrix = _matrix("P", P)
    if matrix.ndim != 2:
        raise InputError(f"P must have shape [pairs, states]; got {list(matrix.shape)}")
    count, n_states = matrix.shape
    state = checks.indices("state", state, n_states, (count,))
    action = checks.indices("action", action, shape=(count,))
    name, amounts = paid
    reward = checks.array(name, amounts, (count,))
    row, next_state, probability = _entries(matrix)
    kept = (reward != FORBIDDING[name])[row]
    row = row[kept]
    return {
        "state": state[row],
        "action": action[row],
        "next_state": next_state[kept],
        "probability": probability[kept],
        "rewards": reward[row] if name == "rewards" else None,
        "costs": reward[row] if name == "costs" else None,
        **options,
        "states": _labels("states", options.get("states"), n_states),
    }


def _moves(P: MatrixLike, layout: str) -> _Moves:
    rows = _rows("P", P, layout)
    n_states = rows.shape[1]
    n_actions = rows.shape[0] // n_states
    row, next_state, probability = _entries(rows)
    if layout == "sas":
        state, action = np.divmod(row, n_actions)
    else:
        action, state = np.divmod(row, n_states)
    next_state = np.where(probability == 0, state, next_state)
    return _Moves(layout, (n_states, n_actions), row, state, action, next_state, probability)


def _per_outcome(name: str, values: object, moves: _Moves) -> Numbers:
    """Each outcome's entry of values that are given by state, by pair, or in the shape of P."""
    n_states, n_actions = moves.shape
    if not _is_sparse_blocks(values):
        matrix = _matrix(name, values)
        if matrix.shape == moves.shape:
            dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            return dense[moves.state, moves.action]
        if matrix.shape == (n_states,):
            return matrix[moves.state]
        if matrix.ndim != 3 and isinstance(matrix, np.ndarray):
            raise InputError(
                f"{name} must have shape [{n_states}], {list(moves.shape)} or that of P; got {list(matrix.shape)}"
            )
        values = matrix
    rows = _rows(name, values, moves.layout)
    if rows.shape != (n_states * n_actions, n_states):
        raise InputError(f"{name} has a value for each next state, so it must have the shape of P")
    return np.asarray(rows[moves.row, moves.next_state])


def _admissible(name: str, reward: Floats, mask: object, moves: _Moves) -> Flags:
    """[S,A]: the pairs that neither the mask nor an infinite payment rules out."""
    admissible = np.ones(moves.shape, bool) if mask is None else checks.flags("mask", mask, moves.shape).copy()
    forbidden = reward == FORBIDDING[name]
    admissible[moves.state[forbidden], moves.action[forbidden]] = False
    return admissible


def _refuse_unusable(name: str, reward: Floats, kept: Flags, moves: _Moves) -> None:
    bad = kept & ~np.isfinite(reward)
    if bad.any():
        at = bad.argmax()
        raise InputError(
            f"{name} must be finite; got {reward[at]} at (state, action) = ({moves.state[at]},{moves.action[at]})"
        )
    if not moves.probability[kept].any():
        raise InputError("P has no admissible pair with a positive probability")


def _labels(name: str, given: LabelsLike | None, count: int) -> LabelsLike:
    if given is None:
        return range(count)
    if len(given) != count:
        raise InputError(f"P has {count} {name}, but {len(given)} labels were given for them")
    return given


def _entries(matrix: Matrix) -> tuple[Ints, Ints, Floats]:
    """Rows, columns and values. An empty row gets one zero, so that its reward is looked at too."""
    entries = scipy.sparse.coo_array(matrix)
    row, column = entries.coords
    empty = np.flatnonzero(np.bincount(row, minlength=matrix.shape[0]) == 0)
    zeros = np.zeros_like(empty)
    return np.append(row, empty), np.append(column, zeros), np.append(entries.data, zeros)


def _matrix(name: str, values: object) -> Matrix:
    return values if scipy.sparse.issparse(values) else checks.array(name, values)


def _is_sparse_blocks(values: object) -> TypeGuard[Sequence[ArrayLike | Sparse]]:
    """Whether it is a list of matrices, some of them sparse. pymdptoolbox keeps those in an array of objects."""
    if isinstance(values, np.ndarray):
        return values.dtype == object and values.ndim == 1
    return isinstance(values, list | tuple) and any(map(scipy.sparse.issparse, values))


def _rows(name: str, values: object, layout: str) -> Matrix:
    """A 2-D array or sparse matrix with a row for each pair, in the layout's order."""
    if _is_sparse_blocks(values) and len(values):
        blocks = [scipy.sparse.csr_array(block) for block in values]
        if len({block.shape for block in blocks}) > 1:
            raise InputError(f"the matrices in {name} must all have one shape")
        _require_layout(name, (len(blocks), *blocks[0].shape), layout)
        return scipy.sparse.vstack(blocks, "csr")
    matrix = _matrix(name, values)
    if scipy.sparse.issparse(matrix) and matrix.ndim == 2:
        if matrix.shape[0] % matrix.shape[1]:
            raise InputError(f"a sparse {name} must have shape [states * actions, states]; got {list(matrix.shape)}")
        return scipy.sparse.csr_array(matrix)
    _require_layout(name, matrix.shape, layout)
    rows = matrix.reshape(-1, matrix.shape[2])
    return rows.astype(np.float64, copy=False) if isinstance(rows, np.ndarray) else rows.tocsr()


def _require_layout(name: str, shape: tuple[int, ...], layout: str) -> None:
    state_axis = 1 if layout == "ass" else 0
    if len(shape) != 3 or 0 in shape or shape[state_axis] != shape[2]:
        other = "sas" if layout == "ass" else "ass"
        raise InputError(
            f"{name} has shape {list(shape)}, which does not fit {LAYOUTS[layout]}; "
            f'layout="{other}" reads {LAYOUTS[other]}'
        )
