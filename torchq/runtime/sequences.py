"""Options that are sequences, and so give each run a value of its own."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from torchq import checks
from torchq.errors import InputError, TooLargeError
from torchq.kernel.parts import Part, arguments_of
from torchq.mdp.space import Space
from torchq.protocols import Grouping
from torchq.rules.steps import Constant, Schedule
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits, checked_options

MAX_SETTINGS = 10_000
Sequences = dict[str, list[object]]  # by option, and equally long


class Block(NamedTuple):
    """Neighbouring runs that have the same setting."""

    entry: int  # the first of theirs in the sequences
    runs: slice


def grid(runs: int = 1, **sequences: object) -> dict[str, object]:
    """An agent's keywords for every combination of the sequences' values, with `runs` runs of each.

    All settings use the same `runs` random streams, so their differences are measured more sharply.

    >>> import torchq as tq
    >>> tq.grid(64, gain=[1, 10], delta=[0.5, 1])
    {'gain': [1, 1, 10, 10], 'delta': [0.5, 1, 0.5, 1], 'runs': 256, 'paired': True}
    """
    lists = {name: checks.entries(value) if checks.is_sequence(value) else [value] for name, value in sequences.items()}
    count = int(np.prod([float(len(values)) for values in lists.values()]))
    _require_few(count)
    for name, values in lists.items():
        if len(set(_keys({name: values}))) < len(values):
            raise InputError(f"{name} lists a value twice, and its runs would be copies of each other")
    rows = list(itertools.product(*lists.values()))
    columns = {name: [row[k] for row in rows] for k, name in enumerate(lists)}
    alone = {name: value for name, value in sequences.items() if not checks.is_sequence(value)}
    return {**columns, **alone, "runs": checks.whole("runs", runs) * count, "paired": True}


def checked(algorithm: str, traits: Traits, space: Space, given: dict[str, object]) -> Options:
    """`checked_options`, with a checked list for each sequence. By default there is a run for each entry."""
    sequences = sequences_among(traits.options, given)
    if not sequences:
        return checked_options(algorithm, traits, space, given)
    given = {"runs": length_of(sequences)} | given
    keys = _keys(sequences)
    _require_few(len(set(keys)))
    entries: dict[str, list[object]] = {}
    for key, row in dict(zip(keys, zip(*sequences.values(), strict=True), strict=True)).items():
        one = dict(zip(sequences, row, strict=True))
        options = checked_options(algorithm, traits, space, given | one, in_a_grid=any(sequences.get("delta", ())))
        entries[key] = [vars(options)[name] for name in sequences]
    return options.unchecked(**{name: [entries[key][k] for key in keys] for k, name in enumerate(sequences)})


def options_of(block: Block, options: Options, sequences: Sequences) -> Options:
    """Those of an agent that has only the block's runs."""
    return options.unchecked(
        **{name: values[block.entry] for name, values in sequences.items()},
        runs=block.runs.stop - block.runs.start,
        first_run=options.first_run + (0 if options.paired else block.runs.start),
        paired=False,
    )


def sequence_names(kind: type[Options]) -> list[str]:
    """The options that may be sequences."""
    numbers = [field.name for field in dataclasses.fields(kind) if field.type in (float, "float")]
    return [name for name in dict.fromkeys((*kind.per_run, *numbers)) if name != "gamma"]


def sequences_among(kind: type[Options], given: Mapping[str, object]) -> Sequences:
    """Those of the arguments that give each run its own value."""
    found = {name: checks.entries(given[name]) for name in sequence_names(kind) if checks.is_sequence(given.get(name))}
    lengths = {name: len(values) for name, values in found.items()}
    if 0 in lengths.values():
        raise InputError(f"{min(lengths, key=lengths.__getitem__)} is an empty sequence")
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"sequences must be equally long, but {listed}; tq.grid makes every combination")
    return found


def length_of(sequences: Sequences) -> int:
    """That of each."""
    return len(next(iter(sequences.values())))


def blocks_of(sequences: Sequences, runs: int, paired: bool) -> list[Block]:
    """Each entry goes to an equal share of the runs, in order."""
    entries = length_of(sequences)
    if runs % entries:
        raise InputError(
            f"{min(sequences)} has {entries} values, so runs must be {entries} or a multiple of that; got {runs}"
        )
    keys = _keys(sequences)
    firsts = [k for k in range(entries) if paired or not k or keys[k] != keys[k - 1]]
    _require_few(len(firsts))
    each = runs // entries
    return [Block(first, slice(first * each, last * each)) for first, last in itertools.pairwise([*firsts, entries])]


def grouping(sequences: Sequences, runs: int) -> Grouping:
    """Runs with equal values are one group, wherever they are. A group is named by the numbers that vary."""
    keys = _keys(sequences)
    groups = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    columns = {label: column for name, values in sequences.items() for label, column in _labels(name, values).items()}
    settings = {groups[key]: {label: column[k] for label, column in columns.items()} for k, key in enumerate(keys)}
    return Grouping(list(settings.values()), np.repeat([groups[key] for key in keys], runs // len(keys)))


def _keys(sequences: Sequences) -> list[str]:
    def comparable(value: object) -> object:
        return float(value) if isinstance(value, int) else value

    return [repr(list(map(comparable, row))) for row in zip(*sequences.values(), strict=True)]


def _labels(name: str, values: list[object]) -> Sequences:
    """An exploration is known by its own numbers, and a schedule by those in which it differs from the others."""
    values = [value.alpha if isinstance(value, Constant) else value for value in values]
    first = values[0]
    if isinstance(first, Part) and all(type(value) is type(first) for value in values):
        prefix = f"{name}." if isinstance(first, Schedule) else ""
        fields = {key: [vars(value)[key] for value in values] for key in arguments_of(first)}
        varied = [_labels(prefix + key, column) for key, column in fields.items() if len(set(map(repr, column))) > 1]
        if varied:
            return {label: column for labels in varied for label, column in labels.items()}
    return {name: [value if isinstance(value, int | float | str) else repr(value) for value in values]}


def _require_few(settings: int) -> None:
    if settings > MAX_SETTINGS:
        raise TooLargeError(f"one batch takes at most {MAX_SETTINGS:,} settings; got {settings:,}")
