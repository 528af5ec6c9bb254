"""Connected components of a graph that is too large for one task.

Every edge is sent to both of its ends' partitions. A partition joins what it can see and points each node at the
smallest that it can reach. Reach at least doubles in a round, and it ends when every component is a star.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.resolvers.grouping import scatter
from curate.text.compiling import kernel


@kernel
def _join(ends: np.ndarray, parents: np.ndarray) -> None:
    for edge in range(ends.shape[1]):
        one, other = ends[0, edge], ends[1, edge]
        while parents[one] != one:
            parents[one] = parents[parents[one]]
            one = parents[one]
        while parents[other] != other:
            parents[other] = parents[parents[other]]
            other = parents[other]
        parents[max(one, other)] = min(one, other)
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


def as_edges(ones: np.ndarray, others: np.ndarray) -> pa.Table:
    """The fewest edges that connect the same nodes, each as a row for either end."""
    nodes, ends = np.unique(np.concatenate([ones, others]), return_inverse=True)
    parents = np.arange(len(nodes))
    _join(ends.reshape(2, -1), parents)
    children = np.flatnonzero(parents != np.arange(len(nodes)))
    pairs = nodes[children], nodes[parents[children]]
    here, there = np.concatenate(pairs), np.concatenate(pairs[::-1])
    return pa.table({"slot": scatter(here), "here": here, "there": there})


def _contract(edges: pa.Table) -> Tables:
    """The next round's edges, each of this partition's nodes with its root, and the nodes that are in no star."""
    here, there = edges["here"].to_numpy(), edges["there"].to_numpy()
    nodes, index = np.unique(here, return_inverse=True)
    roots, largest = nodes.copy(), np.zeros(len(nodes), np.uint64)
    np.minimum.at(roots, index, there)
    np.maximum.at(largest, index, there)
    # In a star, a node either has only larger neighbours or has just one.
    unsettled = nodes[(roots != nodes) & (largest != roots)]
    return [as_edges(here, there), pa.table({"slot": nodes, "root": roots}), pa.table({"slot": unsettled[:1]})]


def components(exchange: Exchange, edges: Shuffle) -> Shuffle:
    """Each node that has an edge, as its slot, with the smallest node of its component as `root`."""
    while True:
        edges, members, unsettled = exchange.reduce(_contract, edges)
        if not unsettled.rows:
            return members
