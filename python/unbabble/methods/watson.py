"""Permutation-free Watson clustering (Ito, Araki and Nakatani, 2015). See docs/papers.md."""

from dataclasses import dataclass

import numpy as np

from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles
from unbabble.dsp.whitening import Whitening
from unbabble.methods import hermitian, surplus
from unbabble.methods.paper_options import Hermitian, Watson
from unbabble.methods.protocol import Fitted, Task
from unbabble.models import angle_clusters, directions, permutation, watson
from unbabble.models.estimate import MaskEstimate
from unbabble.models.watson import Sharing

FOLLOWS_TURNS = False

_LOCAL_ITERATIONS = 8


@dataclass(frozen=True)
class WatsonModel:
    stft: Stft
    n_sources: int
    space: Whitening
    scatter: Tiles
    options: Watson

    def masks(self, x: Tiles, threads: int) -> Tiles:
        z = self.space.apply(x, threads, unit=True)
        gamma = posteriors(z, self.scatter, self.stft, self.options, threads)
        return gamma if self.options.masks == "soft" else watson.binary_masks(gamma)

    def predict(self, block: Floats, task: Task) -> MaskEstimate:
        x = self.stft.forward(block, task.threads)
        masks = self.masks(x, task.threads)
        space = self.space if self.options.whiten else None
        return MaskEstimate(self.stft, x, masks, self.n_sources, space, task.seed)

    def steering(self) -> Complexes:
        functions = directions.transfer_functions(self.scatter, self.space, 1)
        return directions.steering(functions, self.stft, self.n_sources)


def count(audio: Floats, task: Task, options: Watson) -> tuple[int, float]:
    if options.counting == "merged":
        talkers, _, confidence = hermitian.count_by_surplus(audio, task)
        return talkers, confidence
    fitted = fit(audio, task, options)
    return fitted.n_sources, fitted.confidence


def fit(audio: Floats, task: Task, options: Watson) -> Fitted:
    """Count the talkers if need be, and fit a class to each."""
    stft = Stft.lasting(options.frame_seconds, task.sample_rate)
    x = directions.sounding_frames(stft.forward(audio, task.threads))
    talkers: int | None
    if task.n_sources is not None:
        talkers, classes, confidence = task.n_sources, task.n_sources, 1.0
    elif options.counting == "merged":
        talkers, classes, confidence = hermitian.count_by_surplus(audio, task)
    else:
        talkers, classes = None, min(options.surplus_classes, task.max_sources + 1)
    space, scatter = _fit_classes(x, classes, stft, task, options)

    if talkers is None or 0 < talkers < classes:  # the talkers must come before the other classes
        z = space.apply(x, task.threads, unit=True)
        gamma = posteriors(z, scatter, stft, options, task.threads)
        if talkers is None:
            activity = watson.total_activities(gamma)
            talkers, confidence = count_by_activity(activity.astype(np.float32))
            ranking = [int(index) for index in np.argsort(-activity)]
        else:
            ranking = surplus.talkers_first(x, gamma, stft)
        scatter = permutation.ranked(scatter, ranking)
    return Fitted(
        WatsonModel(stft, talkers, space, scatter, options) if talkers else None, confidence
    )


def count_by_activity(activity: Floats) -> tuple[int, float]:
    """Two-means on the total activities (23): the size of the upper cluster, and the gap below it.

    The gap is relative to the least activity in that cluster.
    """
    ranked = np.sort(activity)[::-1] / max(float(activity.max()), 1e-30)
    boundary = angle_clusters.two_means_boundary(ranked)
    count = int(np.clip(np.sum(ranked > boundary), 1, len(ranked) - 1))
    return count, float((ranked[count - 1] - ranked[count]) / max(ranked[count - 1], 1e-30))


def posteriors(z: Tiles, scatter: Tiles, stft: Stft, options: Watson, threads: int) -> Tiles:
    """(20) for known classes."""
    if options.clustering == "per-bin":
        return watson.per_bin_posteriors(z, scatter, threads)
    if options.local_hz is None:
        sharing = Sharing.speech_band(z, stft, options.prior)
    else:
        sharing = Sharing.local(z, stft, options.local_hz)
    return watson.joint_posteriors(z, scatter, sharing, threads)


def _fit_classes(
    x: Tiles, classes: int, stft: Stft, task: Task, options: Watson
) -> tuple[Whitening, Tiles]:
    """The coordinates of the features (10), and the classes that cluster them."""
    threads = task.threads
    space = directions.basis(x, classes, threads, whiten=options.whiten)
    z = space.apply(x, threads, unit=True)
    if options.start == "random":
        start = watson.random_posteriors(z, classes, np.random.default_rng(task.seed))
    else:
        by_angles = hermitian.fit_classes(x, classes, stft, task, Hermitian(clustering="fcm"))
        start = by_angles.masks(x, threads)

    if options.clustering == "per-bin":
        mixture = watson.fit_per_bin(z, start, options.iterations, threads)
    else:
        sharing = Sharing.speech_band(z, stft, options.prior)
        mixture = watson.fit_jointly(z, start, sharing, options.iterations, threads)

    scatter = mixture.scatter
    if options.realign or options.clustering == "per-bin":
        gamma = mixture.posteriors(z, 0, threads)
        order = permutation.align(gamma, stft.bins, stft.bin_hz, Hermitian(), threads)
        scatter = permutation.reorder(scatter, order)
    if options.local_hz is not None and options.clustering == "joint":
        sharing = Sharing.local(z, stft, options.local_hz)
        scatter = watson.refit(z, scatter, sharing, _LOCAL_ITERATIONS, threads)
    return space, scatter
