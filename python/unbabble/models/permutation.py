"""Putting the classes of all bins in one order, by the correlation of their masks over time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.dsp.tiles import TILE, Tiles, from_tiles, to_tiles

Order = NDArray[np.int32]
"""(bin, class): slot ``j`` of a bin takes its class ``order[bin, j]``."""

_REALIGN_HZ = (4000, 4000, 4000, 4000, 2000, 2000, 1000, 1000, 500, 500, 250, 250)


class Sweep(Protocol):
    """The fields of `unbabble.Hermitian` that steer the alignment."""

    @property
    def start_hz(self) -> tuple[float, float]: ...

    @property
    def group_bins(self) -> int: ...

    @property
    def group_overlap(self) -> float: ...

    @property
    def realign(self) -> bool: ...


def align(masks: Tiles, bins: int, bin_hz: float, options: Sweep, threads: int) -> Order:
    """The sweep of (26) and (27), then the realignment if the options ask for it.

    The masks may end below the last of the transform's ``bins``.
    """
    bins = min(bins, len(masks) * TILE)
    first = min(round(options.start_hz[0] / bin_hz), bins - 1)
    stop = min(max(round(options.start_hz[1] / bin_hz), first) + 1, bins)
    group = min(options.group_bins, bins)
    step = max(round(group * (1 - options.group_overlap)), 1)
    order = _core.sweep_orders(masks, bins, first, stop, group, step, threads)
    if options.realign:
        radii = [min(max(round(hz / bin_hz), 1), bins) for hz in _REALIGN_HZ]
        _core.refine_orders(masks, order, radii, threads)
    return order


def mend(masks: Tiles, sources: int, bin_hz: float, options: Sweep, threads: int) -> None:
    """Align the first classes in place. They keep the order that most of the lower bins have."""
    own = masks[:, :, :sources].copy()
    order = align(own, len(own) * TILE, bin_hz, options, threads)
    orders, counts = np.unique(order[: -(-len(order) // 2)], axis=0, return_counts=True)
    order = order[:, np.argsort(orders[counts.argmax()])]
    bins, slots = np.nonzero(order != np.arange(sources))
    tiles, lanes = np.divmod(bins, TILE)
    masks[tiles, :, slots, lanes] = own[tiles, :, order[bins, slots], lanes]


def reorder(rows: Tiles, order: Order) -> Tiles:
    """Tiles that have a row for each class, in this order."""
    return to_tiles(np.take_along_axis(from_tiles(rows, len(order)), order[:, :, None], axis=1))


def ranked(rows: Tiles, ranking: Sequence[int]) -> Tiles:
    """As `reorder`, with one order for all bins."""
    return np.take(rows, ranking, axis=1)
