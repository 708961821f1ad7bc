"""Turns dense and sparse transition arrays into the arguments of `MDP.from_outcomes`."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.mdp import labels

LAYOUTS = {"sas": "P[s,a,s']", "ass": "P[a,s,s']"}


def product_form(
    P: Any, paid: tuple[str, Any], mask: Any, terminated: Any, layout: str, options: dict[str, Any]
) -> dict[str, Any]:
    checks.choice("layout", layout, LAYOUTS)
    rows = _rows("P", P, layout)
    n_states, n_actions = shape = rows.shape[1], rows.shape[0] // rows.shape[1]
    names = _labels(options, states=n_states, actions=n_actions)
    row, next_state, probability = _entries(rows)
    state, action = np.divmod(row, n_actions) if layout == "sas" else np.divmod(row, n_states)[::-1]
    next_state = np.where(probability == 0, state, next_state)

    def per_outcome(name: str, values: Any) -> NDArray[Any]:
        values = labels.aligned(name, values, **names, building=True)
        if not _sparse_blocks(values):
            values = values if scipy.sparse.issparse(values) else checks.array(name, values)
            if values.shape == shape:
                return (values.toarray() if scipy.sparse.issparse(values) else values)[state, action]
            if values.shape == (n_states,):
                return values[state]
            if values.ndim != 3 and not scipy.sparse.issparse(values):
                raise InputError(
                    f"{name} must have shape [{n_states}], {list(shape)} or that of P; got {list(values.shape)}"
                )
        table = _rows(name, values, layout)
        if table.shape != rows.shape:
            raise InputError(f"{name} has a value for each next state, so it must have the shape of P")
        return np.asarray(table[row, next_state])

    name, values = paid
    values = labels.aligned(name, values, **names, building=True)
    mask = labels.aligned("mask", mask, **names, missing=False, building=True)
    reward = per_outcome(name, values).astype(np.float64)
    admissible = np.ones(shape, bool) if mask is None else checks.flags("mask", mask, shape).copy()
    forbidden = -np.inf if name == "rewards" else np.inf
    admissible[state[reward == forbidden], action[reward == forbidden]] = False
    kept = admissible[state, action]
    if (bad := kept & ~np.isfinite(reward)).any():
        at = bad.argmax()
        raise InputError(f"{name} must be finite; got {reward[at]} at (state, action) = ({state[at]},{action[at]})")
    if not probability[kept].any():
        raise InputError("P has no admissible pair with a positive probability")
    columns = {"state": state, "action": action, "next_state": next_state, "probability": probability, name: reward}
    if terminated is not None:
        columns["terminated"] = per_outcome("terminated", terminated)
    return {key: column[kept] for key, column in columns.items()} | options | names | {"mask": admissible}


def pairs_form(state: Any, action: Any, P: Any, paid: tuple[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    matrix = P if scipy.sparse.issparse(P) else checks.array("P", P)
    if matrix.ndim != 2:
        raise InputError(f"P must have shape [pairs, states]; got {list(matrix.shape)}")
    count, n_states = matrix.shape
    state, action = checks.indices("state", state, n_states, (count,)), checks.indices("action", action, shape=(count,))
    reward = checks.array(*paid, (count,))
    allowed = reward != (-np.inf if paid[0] == "rewards" else np.inf)
    row, next_state, probability = _entries(matrix)
    row, next_state, probability = (column[allowed[row]] for column in (row, next_state, probability))
    columns = {
        "state": state[row],
        "action": action[row],
        "next_state": next_state,
        "probability": probability,
        paid[0]: reward[row],
    }
    return columns | options | _labels(options, states=n_states)


def _labels(options: dict[str, Any], **counts: int) -> dict[str, Any]:
    names = {name: range(count) if options.get(name) is None else options[name] for name, count in counts.items()}
    for name, count in counts.items():
        if len(names[name]) != count:
            raise InputError(f"P has {count} {name}, but {len(names[name])} labels were given for them")
    return names


def _entries(matrix: Any) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.floating]]:
    """Rows, columns and values. An empty row gets one zero, so that its reward is looked at too."""
    entries = scipy.sparse.coo_array(matrix)
    row, column = entries.coords
    empty = np.flatnonzero(np.bincount(row, minlength=matrix.shape[0]) == 0)
    zeros = np.zeros_like(empty)
    return np.append(row, empty), np.append(column, zeros), np.append(entries.data, zeros)


def _sparse_blocks(values: Any) -> bool:
    listed = isinstance(values, list | tuple) or (
        isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    )
    return listed and (isinstance(values, np.ndarray) or any(map(scipy.sparse.issparse, values)))


def _rows(name: str, values: Any, layout: str) -> Any:
    """A 2-D array or sparse matrix with a row for each pair, in the layout's order."""
    if scipy.sparse.issparse(values) and values.ndim == 2:
        if values.shape[0] % values.shape[1]:
            raise InputError(f"a sparse {name} must have shape [states * actions, states]; got {list(values.shape)}")
        return scipy.sparse.csr_array(values)
    blocks = [scipy.sparse.csr_array(block) for block in values] if _sparse_blocks(values) else None
    if blocks and len({block.shape for block in blocks}) > 1:
        raise InputError(f"the matrices in {name} must all have one shape")
    if not blocks and not scipy.sparse.issparse(values):
        values = checks.array(name, values)
    shape = (len(blocks), *blocks[0].shape) if blocks else values.shape
    if len(shape) != 3 or 0 in shape or shape[layout == "ass"] != shape[2]:
        other = "sas" if layout == "ass" else "ass"
        raise InputError(
            f"{name} has shape {list(shape)}, which does not fit {LAYOUTS[layout]}; "
            f'layout="{other}" reads {LAYOUTS[other]}'
        )
    if blocks:
        return scipy.sparse.vstack(blocks, "csr")
    rows = values.reshape(-1, shape[2])
    return rows.tocsr() if scipy.sparse.issparse(rows) else rows.astype(np.float64, copy=False)
