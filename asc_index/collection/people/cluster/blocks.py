"""Cut a graph of look-alikes into blocks that are small enough to be judged as a whole."""

import numpy as np

from asc_index.compiled import kernel


@kernel()
def pack_blocks(links: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Each node's block: Kruskal's algorithm over (n, 2) links, but no block outweighs `most`."""
    parent, weights = np.arange(len(weights)), weights.copy()
    for link in links:
        one, other = _root(parent, link[0]), _root(parent, link[1])
        if one != other and weights[one] + weights[other] <= most:
            parent[other] = one
            weights[one] += weights[other]
    for node in range(len(parent)):
        parent[node] = _root(parent, node)
    return parent


@kernel()
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
