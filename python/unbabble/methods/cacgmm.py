"""The quick method: masks from the angular Gaussian mixture, started at the places found."""

from dataclasses import dataclass

from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, n_frames
from unbabble.methods.options import Cacgmm
from unbabble.methods.protocol import Fitted, Task
from unbabble.models.angular_gaussian import AngularGaussians
from unbabble.models.estimate import MaskEstimate
from unbabble.places import Places, find_places
from unbabble.places.candidates import onset_spectrogram

FOLLOWS_TURNS = True

_REFINEMENTS = 4
_SURPLUS = 3


@dataclass(frozen=True)
class CacgmmModel:
    stft: Stft
    n_sources: int
    classes: AngularGaussians

    def predict(self, block: Floats, task: Task) -> MaskEstimate:
        x = self.stft.forward(block, task.threads)
        masks = self.classes.posteriors(self.classes.space.apply(x, task.threads), task.threads)
        return _estimate(self.classes, x, masks, task)

    def steering(self) -> Complexes:
        return self.classes.steering()


def count(audio: Floats, task: Task, options: object) -> tuple[int, float]:
    places = places_in(audio, task, 0)
    return places.count, places.confidence


def fit(audio: Floats, task: Task, options: Cacgmm) -> Fitted:
    places = task.turns.start if task.turns else places_in(audio, task, _SURPLUS)
    if not places.count:
        return Fitted(None, places.confidence)
    classes, estimate = fit_mixture(audio, task, options, places)
    return Fitted(
        CacgmmModel(classes.stft, classes.n_sources, classes), places.confidence, estimate
    )


def places_in(audio: Floats, task: Task, surplus: int) -> Places:
    heard = onset_spectrogram(audio, task.sample_rate, task.threads)
    return find_places(heard, task.n_sources, task.max_sources, surplus, task.threads)


def fit_mixture(
    audio: Floats, task: Task, options: Cacgmm, places: Places
) -> tuple[AngularGaussians, MaskEstimate]:
    """Start from when the places are heard."""
    stft = Stft.lasting(options.frame_seconds, task.sample_rate, options.overlap)
    x = stft.forward(audio, task.threads)
    mask = task.turns.activity_mask(stft, n_frames(x)) if task.turns else None
    weights = places.weights_at(stft, n_frames(x))
    classes, masks = AngularGaussians.fit(stft, x, weights, mask, options.iterations, task.threads)
    return classes, _estimate(classes, x, masks, task)


def _estimate(classes: AngularGaussians, x: Tiles, masks: Tiles, task: Task) -> MaskEstimate:
    return MaskEstimate(
        classes.stft, x, masks, classes.n_sources, classes.space, task.seed, _REFINEMENTS
    )
