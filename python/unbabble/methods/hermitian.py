"""Masks from clusters of Hermitian angles (Reju, Koh and Soon, 2010). See docs/papers.md."""

from dataclasses import dataclass, replace

import numpy as np

from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles
from unbabble.dsp.whitening import Whitening
from unbabble.methods import surplus
from unbabble.methods.paper_options import Hermitian
from unbabble.methods.protocol import Fitted, Task
from unbabble.models import angle_clusters, directions, permutation
from unbabble.models.angle_clusters import Clusters
from unbabble.models.estimate import MaskEstimate

FOLLOWS_TURNS = False

_ACTIVITY_HZ = 150
_LOW_ENERGY = 0.1  # of a bin's mean amplitude


@dataclass(frozen=True)
class HermitianModel:
    stft: Stft
    n_sources: int
    transfer_functions: Tiles
    clusters: Clusters
    space: Whitening | None
    """The coordinates of `clusters`, unless they are the microphones' own."""
    fuzziness: float | None

    def masks(self, x: Tiles, threads: int) -> Tiles:
        z = self.space.apply(x, threads) if self.space else x
        return self.clusters.masks(z, self.fuzziness, threads)

    def predict(self, block: Floats, task: Task) -> MaskEstimate:
        x = self.stft.forward(block, task.threads)
        masks = self.masks(x, task.threads)
        return MaskEstimate(self.stft, x, masks, self.n_sources, None, task.seed)

    def steering(self) -> Complexes:
        return directions.steering(self.transfer_functions, self.stft, self.n_sources)


def count(audio: Floats, task: Task, options: Hermitian) -> tuple[int, float]:
    if options.counting == "merged":
        talkers, _, confidence = count_by_surplus(audio, task)
        return talkers, confidence
    fitted = fit(audio, task, options)
    return fitted.n_sources, fitted.confidence


def fit(audio: Floats, task: Task, options: Hermitian) -> Fitted:
    """Count the talkers if need be, and give each a cluster."""
    stft = Stft.lasting(options.frame_seconds, task.sample_rate)
    x = directions.sounding_frames(stft.forward(audio, task.threads))
    if task.n_sources is not None:
        talkers, classes, confidence = task.n_sources, task.n_sources, 1.0
    elif options.counting == "merged":
        talkers, classes, confidence = count_by_surplus(audio, task)
    else:
        talkers, confidence = count_by_validity(x, stft, task, options)
        classes = talkers
    model = fit_classes(x, classes, stft, task, options)
    if 0 < talkers < classes:
        ranking = surplus.talkers_first(x, model.masks(x, task.threads), stft)
        clusters = model.clusters.ranked(ranking, stft.bins)
        functions = permutation.ranked(model.transfer_functions, ranking)
        model = replace(model, clusters=clusters, transfer_functions=functions)
    return Fitted(replace(model, n_sources=talkers) if talkers else None, confidence)


def fit_classes(
    x: Tiles, classes: int, stft: Stft, task: Task, options: Hermitian
) -> HermitianModel:
    """Cluster every bin of a spectrogram, and align the bins."""
    threads = task.threads
    space = directions.basis(x, classes, threads, whiten=options.whiten)
    z = space.apply(x, threads, unit=True)
    fuzziness = options.fuzziness if options.clustering == "fcm" else None
    clusters = cluster(z, classes, task, options)
    if options.own_references:
        masks = clusters.masks(z, fuzziness, threads)
        clusters = angle_clusters.with_own_references(z, masks, threads)

    # Memberships say how sure each point is, and so correlate better than the paper's hard masks.
    profile = options.fuzziness if options.realign else fuzziness
    masks = clusters.masks(z, profile, threads)
    order = permutation.align(masks, stft.bins, stft.bin_hz, options, threads)
    clusters = clusters.reordered(order)
    masks = clusters.masks(z, profile, threads)

    if options.own_references and classes > 1:
        scatter = directions.scatter_when_active(z, masks, stft, _ACTIVITY_HZ, threads)
    else:
        scatter = directions.scatter_of(z, masks, threads)
    functions = directions.transfer_functions(scatter, space, threads)
    if not options.own_references:
        return HermitianModel(stft, classes, functions, clusters, space, fuzziness)
    # Whitening makes a bin's talkers equally loud, so the masks use the microphones' own angles.
    clusters = Clusters.around(functions)
    return HermitianModel(stft, classes, functions, clusters, None, fuzziness)


def cluster(z: Tiles, classes: int, task: Task, options: Hermitian) -> Clusters:
    """Cluster each bin's angles to one reference (Section II-B of the paper)."""
    rng, threads = np.random.default_rng(task.seed), task.threads
    reference = angle_clusters.widest_reference(z, options.references, rng, threads)
    angles = angle_clusters.hermitian_angles(z, reference, threads)
    if options.clustering == "kmeans":
        centroids = angle_clusters.kmeans(angles, None, classes, threads)
    else:
        centroids = angle_clusters.fuzzy_cmeans(
            angles, None, classes, options.fuzziness, rng, threads
        )
    return Clusters(reference, centroids)


def count_by_surplus(audio: Floats, task: Task) -> surplus.Count:
    """The count of both methods' defaults, from this method's default masks."""
    stft = Stft.lasting(surplus.FRAME_SECONDS, task.sample_rate)
    x = directions.sounding_frames(stft.forward(audio, task.threads, surplus.TOP_HZ))

    def masks_for(classes: int) -> Tiles:
        return fit_classes(x, classes, stft, task, Hermitian()).masks(x, task.threads)

    return surplus.count(x, stft, masks_for, task.max_sources)


def count_by_validity(x: Tiles, stft: Stft, task: Task, options: Hermitian) -> tuple[int, float]:
    """The number of clusters that most of the low bins prefer, and its share of their votes."""
    rng, threads = np.random.default_rng(task.seed), task.threads
    bins = min(max(round(options.vote_hz / stft.bin_hz), 1), stft.bins)
    x = angle_clusters.lowest_bins(x, bins)
    loud = angle_clusters.loud_points(x, _LOW_ENERGY)
    z = directions.basis(x, 2, threads, whiten=options.whiten).apply(x, threads, unit=True)
    reference = angle_clusters.widest_reference(z, options.references, rng, threads)
    angles = angle_clusters.hermitian_angles(z, reference, threads)
    index = angle_clusters.validity(
        angles, loud, bins, options.most_clusters, options.fuzziness, rng, threads
    )
    votes = np.bincount(index.argmin(axis=1))
    return min(int(votes.argmax()) + 2, task.max_sources), float(votes.max() / bins)
