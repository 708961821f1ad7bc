"""Splits a log into folds, so that a policy can be judged on rows that did not choose it."""

from collections.abc import Iterator

import numpy as np

from torchq.hints import Floats, Ints
from torchq.offline.tally import Sums, TalliedRows

FOLDS = 10
SPLITS = 3  # of a small log, to average out the luck of one
SMALL_LOG = 20_000  # rows


def splits(tallied: TalliedRows) -> Iterator[Iterator[Sums]]:
    """Some splits into folds, the same at each call. The rows of one id stay together, unless there is only one id."""
    rows = tallied.rows
    ids = 1 if rows.group is None else int(rows.group.max()) + 1
    for seed in range(SPLITS if len(rows.state) <= SMALL_LOG and not 1 < ids <= FOLDS else 1):
        random = np.random.default_rng(seed)
        if ids > 1:
            yield _of_whole_rows(tallied, (random.permutation(ids) % FOLDS).astype(np.int8)[rows.group])
        elif rows.counts is None:
            yield _of_whole_rows(tallied, random.integers(FOLDS, size=len(rows.state), dtype=np.int8))
        else:
            yield _of_counts(tallied, rows.counts, random)


def _of_whole_rows(tallied: TalliedRows, fold_of_row: Ints) -> Iterator[Sums]:
    counts = tallied.rows.counts
    for fold in range(int(fold_of_row.max()) + 1):
        held = np.flatnonzero(fold_of_row == fold)
        count = np.ones(len(held)) if counts is None else counts[held].astype(float)
        deviation = tallied.deviation[held]
        yield _sums(tallied, tallied.outcome[held], count, count * deviation, count * deviation**2)


def _of_counts(tallied: TalliedRows, counts: Ints, random: np.random.Generator) -> Iterator[Sums]:
    """The copies of a row are dealt out one by one. Rewards known only by mean and scatter are drawn as normal."""
    left = counts
    scatter = np.zeros(len(counts)) if tallied.rows.scatter is None else tallied.rows.scatter
    for fold in range(FOLDS):
        count = random.binomial(left, 1 / (FOLDS - fold))
        left = left - count
        share = count / counts
        spread = np.sqrt(scatter / np.maximum(counts - 1, 1) * count * (1 - share))
        deviation = count * tallied.deviation + spread * random.normal(size=len(counts))
        squares = count * tallied.deviation**2 + share * scatter
        yield _sums(tallied, tallied.outcome, count.astype(float), deviation, squares)


def _sums(tallied: TalliedRows, outcome: Ints, *amounts: Floats) -> Sums:
    return Sums(*(np.bincount(outcome, amount, len(tallied.tally.count)).astype(float) for amount in amounts))
