"""The order in which people expect labels."""

import re

import numpy as np

from torchq.display import reading
from torchq.hints import Ints, Labels

NOT_LETTERS = re.compile(r"[\W\d_]+")


def natural_order(labels: Labels) -> Ints:
    """The indices that put labels in natural order.

    Numbers and numeric text go by value, "tier 2" comes before "tier 10", and tuples go entry by entry. Labels with no
    digits (new, good, worn) keep the order that they have. Among such labels, so does each family of numbered ones:
    wait, order 6, order 3 becomes wait, order 3, order 6.
    """
    numbers = reading.as_numbers(labels)
    if numbers is not None:
        return np.argsort(numbers, kind="stable")
    labels = reading.as_tuples(labels)
    tuples = [label for label in labels if isinstance(label, tuple)]
    others = [label for label in labels if not isinstance(label, tuple)]
    is_tuple = np.array([isinstance(label, tuple) for label in labels], bool)
    return np.concatenate([np.flatnonzero(is_tuple)[_of_tuples(tuples)], np.flatnonzero(~is_tuple)[_of_text(others)]])


def natural_ranks(labels: Labels) -> tuple[Ints, Labels]:
    """Each label's place among the distinct ones, and those in natural order."""
    distinct = list(dict.fromkeys(labels))
    ordered = picked(distinct, natural_order(distinct))
    rank = {label: k for k, label in enumerate(ordered)}
    return np.array([rank[label] for label in labels], np.int64), ordered


def picked(labels: Labels, indices: Ints) -> Labels:
    """The labels at these indices."""
    return [labels[k] for k in indices.tolist()]


def _of_tuples(labels: list[tuple[object, ...]]) -> Ints:
    lengths = np.array([len(label) for label in labels], np.int64)
    if not lengths.any():
        return np.arange(len(labels))
    keys = np.full((lengths.max(), len(labels)), -1)  # a tuple comes before the longer ones that begin with it
    for k, key in enumerate(keys):
        key[lengths > k] = natural_ranks([label[k] for label in labels if len(label) > k])[0]
    return np.lexsort(keys[::-1])


def _of_text(labels: Labels) -> Ints:
    if not labels:
        return np.arange(0)
    texts, before, numbers = reading.pieces(labels)
    words = [NOT_LETTERS.sub("", text).casefold() for text in texts]  # so that "<5", "5-9" and ">9" go by number
    rank = {word: k for k, word in enumerate(sorted(set(words)))}
    word_ranks = np.array([rank[word] for word in words])[before]
    if np.isnan(numbers[:, 0]).any():
        _, first_seen, family = np.unique(before[:, 0], return_index=True, return_inverse=True)
        word_ranks[:, 0] = first_seen[family]
    numbers = np.where(np.isnan(numbers), -np.inf, numbers)
    keys = [key for pair in zip(word_ranks.T, numbers.T, strict=True) for key in pair]
    return np.lexsort(keys[::-1])
