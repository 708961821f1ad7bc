"""Which states lead to which, whatever the probabilities."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numba.extending import register_jitable

from torchq.hints import Flags, Ints
from torchq.kernel.compiler import jit


def reachable(chain: scipy.sparse.csr_array, sources: Flags) -> Flags:
    """The states that a chain can reach from the sources, sources included."""
    size = len(sources)
    # The search starts from an added state, which leads to every source.
    graph = scipy.sparse.vstack([chain, scipy.sparse.csr_array(sources[None].astype(float))], "csr")
    graph.resize(size + 1, size + 1)
    found = np.zeros(size + 1, bool)
    found[scipy.sparse.csgraph.breadth_first_order(graph, size, return_predecessors=False)] = True
    return found[:size]


def closed_classes(chain: scipy.sparse.csr_array) -> Ints:
    """A label for each state that its recurrent class shares, and -1 for a transient state."""
    chain = chain.copy()
    chain.sum_duplicates()
    count, label = scipy.sparse.csgraph.connected_components(chain, connection="strong")
    row, column = chain.nonzero()
    leaks = np.bincount(label[row[label[row] != label[column]]], minlength=count) > 0
    return np.where(leaks[label], -1, label)


def count_classes(label: Ints) -> int:
    """The number of recurrent classes, from the labels that `closed_classes` gives."""
    return len(np.unique(label[label >= 0]))


@register_jitable
def search_backwards(first: Ints, last: Ints, landing: Ints, targets: Flags) -> Flags:
    """The states from which a target can be reached, where state s leads to `landing[first[s] : last[s]]`.

    It is for compiled callers. Others call `reaching`.
    """
    found = np.empty(len(targets), np.bool_)
    newest = np.empty(len(targets), np.int64)  # heads a linked list of the outcomes that land in each state
    waiting = np.empty(len(targets), np.int64)
    count = 0
    for state in range(len(targets)):
        found[state] = targets[state]
        newest[state] = -1
        waiting[count] = state
        count += targets[state]  # keeps only the targets waiting, with no branch
    older = np.empty(len(landing), np.int64)
    source = np.empty(len(landing), np.int64)
    for state in range(len(first)):
        if not found[state]:
            for outcome in range(first[state], last[state]):
                source[outcome] = state
                older[outcome] = newest[landing[outcome]]
                newest[landing[outcome]] = outcome
    while count:
        count -= 1
        outcome = newest[waiting[count]]
        while outcome >= 0:
            if not found[source[outcome]]:
                found[source[outcome]] = True
                waiting[count] = source[outcome]
                count += 1
            outcome = older[outcome]
    return found


@jit
def reaching(offsets: Ints, landing: Ints, targets: Flags) -> Flags:
    """The states from which a target can be reached, targets included.

    State s leads to `landing[offsets[s] : offsets[s + 1]]`. `targets` and the result also cover the end state.
    """
    return search_backwards(offsets[:-1], offsets[1:], landing, targets)
