"""For each query, the smallest values offered so far. Equal values rank by their labels.

A list takes every value up to its bound, and is cut back only when it is full. That costs a few
steps a value, none of them a branch that the processor could mispredict, as a heap's are.
"""

from typing import Any, NamedTuple

import numpy as np

from exactfd.core.jit import jit

Block = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Positions among the queries, their least squared distances in order, and those points' rows."""


class Shortlists(NamedTuple):
    """Row q holds `counts[q]` entries. No value under `bounds[q]` has been turned away."""

    values: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    bounds: np.ndarray


def empty(queries: int, keep: int) -> Shortlists:
    shape = (queries, 2 * keep)
    counts = np.zeros(queries, np.int64)
    return Shortlists(np.empty(shape), np.empty(shape, np.int32), counts, np.full(queries, np.inf))


@jit()
def cut(values: np.ndarray, labels: np.ndarray, count: int, keep: int) -> float:
    """Move the `keep` smallest of `count` entries to the front, and return the largest of those."""
    low = 0
    high = count - 1
    while low < high:
        middle = (low + high) >> 1
        pivot = values[middle]
        pivot_label = labels[middle]
        values[middle] = values[high]
        labels[middle] = labels[high]
        split = np.uint64(low)  # unsigned indices skip the test for a negative one
        for i in range(np.uint64(low), np.uint64(high)):
            value = values[i]
            label = labels[i]
            values[i] = values[split]
            labels[i] = labels[split]
            values[split] = value
            labels[split] = label
            split += np.uint64((value < pivot) | ((value == pivot) & (label < pivot_label)))
        values[high] = values[split]
        labels[high] = labels[split]
        values[split] = pivot
        labels[split] = pivot_label
        place: Any = np.int64(split)
        if place >= keep - 1:
            high = place - 1
        if place <= keep - 1:
            low = place + 1
    return values[keep - 1]


@jit()
def cut_all(lists: Shortlists, keep: int) -> None:
    values, labels, counts, bounds = lists
    for q in range(len(counts)):
        if counts[q] >= keep:
            bounds[q] = cut(values[q], labels[q], counts[q], keep)
            counts[q] = keep


def ranked(values: np.ndarray, labels: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The `keep` smallest values of each row in ascending order, and their labels."""
    order = np.argsort(values, axis=1)
    ascending = np.take_along_axis(values, order, axis=1)
    tied = np.flatnonzero((ascending[:, 1 : keep + 1] == ascending[:, :-1][:, :keep]).any(axis=1))
    order[tied] = np.lexsort((labels[tied], values[tied]))
    return ascending[:, :keep], np.take_along_axis(labels, order[:, :keep], axis=1)
