"""The connected components of a graph that is given by its edges."""

import numpy as np


def components(size: int, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each of `size` nodes, the least node of its component, once these[i] is joined to those[i].

    >>> components(4, np.array([3]), np.array([1])).tolist()
    [0, 1, 2, 1]
    """
    from scipy.sparse import coo_array  # dense networks start sooner without it
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(these), bool), (these, those)), shape=(size, size))
    _, labels = connected_components(edges, directed=False)
    _, least = np.unique(labels, return_index=True)
    return least.astype(np.int32)[labels]
