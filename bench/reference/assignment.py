"""The optimal assignment, by trying every order."""

import itertools
from functools import cache

import numpy as np

from reference import Array


@cache
def all_orders(classes: int) -> Array:
    """(order, slot), the unchanged order first."""
    return np.array(list(itertools.permutations(range(classes))))


def best_orders(score: Array) -> Array:
    """(..., class, slot) -> (..., slot): the class that each slot takes."""
    classes = score.shape[-1]
    orders = all_orders(classes)
    return orders[score[..., orders, np.arange(classes)].sum(-1).argmax(-1)]
