"""The default method: the angular Gaussian mixture, refined on short and long frames in turn.

Short frames resolve the talkers in time, which makes a start easy to find. Long frames hold more
of the room's response, which makes the spatial model more exact. Each stage starts from the
tracks of the one before.
"""

from dataclasses import dataclass, replace

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, n_frames
from unbabble.dsp.whitening import Whitening
from unbabble.methods import cacgmm
from unbabble.methods.options import Cacgmm, FullRank
from unbabble.methods.paper_options import Hermitian
from unbabble.methods.protocol import Fitted, Task
from unbabble.models import permutation
from unbabble.models.angular_gaussian import AngularGaussians
from unbabble.models.estimate import GaussianEstimate
from unbabble.models.hearing import Hearing
from unbabble.models.local_gaussian import LocalGaussian, most_dimensions
from unbabble.places import Places, retraced

FOLLOWS_TURNS = True

_MIXTURE = Cacgmm(frame_seconds=0.16, overlap=3, iterations=20)
_QUICK_MIXTURE = replace(_MIXTURE, overlap=2, iterations=4)
_BLOCK_ITERATIONS = 4
_STRIDE = 2  # of the option's iterations in one step of the kernel
_SURPLUS = 8
_SHORT_SECONDS = 20
_AMPLE = 5  # dimensions, in which a long window of conversation gains nothing from a middle stage
_CROWDED, _CROWDED_IF_SHORT = 1.6, 1.4  # sources at once, on average
# Where noise has this share of the power, the sources would grow into it. A factor holds them back.
_NOISY, _IN_NOISE = (0.003, 0.02), 0.75
# A small array cannot tell where a thump or a bass note comes from, but it is below any voice.
_LOWEST_VOICE_HZ = 90
_AMONG_SOUNDS = 0.7  # times the frame length: knocks and clicks are brief
# Where a room rings on after dereverberation, long frames would keep that in the tracks.
_RINGING_SECONDS, _DRY_SECONDS = 0.4, 0.128

count = cacgmm.count


@dataclass(frozen=True)
class FullRankModel:
    stft: Stft
    n_sources: int
    classes: AngularGaussians
    noise_power: Tiles

    def predict(self, block: Floats, task: Task) -> GaussianEstimate:
        """Fit only the sources' powers: a block may hold too little of a talker for the rest."""
        stft, space, threads = self.stft, self.classes.space, task.threads
        x = stft.forward(block, threads)
        y = space.apply(x, threads)
        masks, scatter = self.classes.posteriors(y, threads), self.classes.scatter
        model = LocalGaussian.resume(stft, space, y, masks, scatter, self.noise_power)
        model.fit(_BLOCK_ITERATIONS, task.seed, threads, learn_covariance=False)
        return GaussianEstimate(x, model)

    def steering(self) -> Complexes:
        return self.classes.steering()


class _Stages:
    """Fits to one stretch of audio, and what each hands to the next."""

    def __init__(self, audio: Floats, task: Task, cluttered: bool) -> None:
        self._audio, self._task, self._cluttered = audio, task, cluttered
        self._activations: Floats | None = None
        self.turns = task.turns
        self.caution = 1.0
        """A factor on every source's power."""

    def refine(self, model: LocalGaussian, steps: int) -> LocalGaussian:
        mask = None
        if self.turns:  # whose factors are on the amplitude
            mask = self.caution * self.turns.activity_mask(model.stft, n_frames(model.y)) ** 2
        model = replace(model, activations=self._activations)
        model = model.fit(steps, self._task.seed, self._task.threads, activity_mask=mask)
        self._activations = model.activations
        return model

    def restart(
        self, tracks: Floats, stft: Stft, steps: int, *, mend: bool = False
    ) -> GaussianEstimate:
        threads = self._task.threads
        masks, x = stft.shares(tracks, threads), stft.forward(self._audio, threads)
        if mend:
            permutation.mend(masks, len(tracks) - 1, stft.bin_hz, Hermitian(), threads)
        if self.turns and self._cluttered:
            high_pass = 1 / (1 + (_LOWEST_VOICE_HZ / (stft.hz() + 1)) ** 8)
            masks[:, :, : self.turns.n_people] *= high_pass
            masks /= masks.sum(2, keepdims=True) + np.float32(1e-9)
        space = Whitening.fit(x, threads, most_dimensions(len(tracks) - 1))
        model = LocalGaussian.start(stft, space, space.apply(x, threads), masks, threads)
        del masks
        return GaussianEstimate(x, self.refine(model, steps))


def fit(audio: Floats, task: Task, options: FullRank) -> Fitted:
    threads, rate, length, turns = task.threads, task.sample_rate, audio.shape[1], task.turns
    places = turns.start if turns else cacgmm.places_in(audio, task, _SURPLUS)
    if not places.count:
        return Fitted(None, places.confidence)
    cluttered = bool(turns and turns.n_people < places.count)
    short = length < _SHORT_SECONDS * rate
    # Turns that were found block by block start near the end, and nearer if few talk at once.
    easy = bool(turns and turns.crowding < (_CROWDED_IF_SHORT if short else _CROWDED))
    # In a short one, steps take the reverberation back from the noise, unless it is unwanted.
    fewer = 1 + easy + bool((turns and not short) or (easy and task.dry))
    steps = -(-options.iterations // (_STRIDE * fewer))
    half = -(-steps // 2)
    searching = places.count > 1 and not easy and (short or not turns)
    if searching:
        places = retraced(places, audio, _masked(audio, task, places), threads)
    classes, rough = cacgmm.fit_mixture(audio, task, _QUICK_MIXTURE if easy else _MIXTURE, places)
    best = Hearing.of(rough, places.count, task.reference, threads).microphones(task.reference)
    microphones, stages = np.append(best, task.reference)[:, None], _Stages(audio, task, cluttered)

    def tracks_of(model: LocalGaussian) -> Floats:
        return model.stft.inverse(model.wiener(microphones, threads), length, threads)

    y = classes.space.apply(rough.x, threads)
    first = LocalGaussian.start(rough.stft, classes.space, y, rough.posteriors, threads)
    del rough, y
    tracks = tracks_of(stages.refine(first, half))
    del first
    if not easy:  # or else the noise has had too few steps to give up the reverberation
        noise = tracks[-1].var() / (audio[task.reference].var() + 1e-20)
        stages.caution = float(np.interp(noise, _NOISY, (1, _IN_NOISE)))
    dimensions = min(len(audio), most_dimensions(places.count))
    last = options.frame_seconds or frame_seconds(tracks[:-1], rate, dimensions, threads) * (
        _AMONG_SOUNDS if cluttered else 1
    )
    middle = (last * _MIXTURE.frame_seconds) ** 0.5
    between = [(middle, 3), (last, 2), (middle, 3)]
    if easy:
        between = [(middle, 2)] * (short or cluttered or dimensions < _AMPLE)
    if task.dry and last > _RINGING_SECONDS and not options.frame_seconds:
        between, last = between * (not easy), _DRY_SECONDS
    for stage, (seconds, overlap) in enumerate(between):
        stft = Stft.lasting(seconds, rate, overlap)
        tracks = tracks_of(stages.restart(tracks, stft, half, mend=searching and not stage).model)
        stages.turns = stages.turns and stages.turns.heard_in(tracks)
    # A short recording needs all the frames that it can give.
    overlap = (4 if easy else 6) if short else (3 if easy else 4)
    estimate = stages.restart(tracks, Stft.lasting(last, rate, overlap), steps)

    model = estimate.model
    classes = AngularGaussians(model.stft, model.space, model.covariance)
    fitted = FullRankModel(model.stft, places.count, classes, model.noise_power())
    return Fitted(fitted, places.confidence, estimate)


def _masked(audio: Floats, task: Task, places: Places) -> Floats:
    """Quick tracks at the reference, and the residual."""
    rough = cacgmm.fit_mixture(audio, task, _QUICK_MIXTURE, places)[1]
    rows = np.full((places.count + 1, 1), task.reference, np.int32)
    spectra = _core.apply_masks(rough.posteriors, rough.x, rows, task.threads)
    return rough.stft.inverse(spectra, audio.shape[1], task.threads)


def frame_seconds(tracks: Floats, sample_rate: int, dimensions: int, threads: int) -> float:
    """Longer frames the slower the room's sound dies away, while enough of them remain.

    The decay is the upper quartile of the tracks' fall in level over the 96 ms after loud moments,
    in bands of 500 Hz: about 21 dB at a reverberation time of 0.2 s, and 12 dB at 0.5 s.
    """
    stft = Stft.lasting(0.032, sample_rate, overlap=2)
    powers = stft.band_powers(tracks[:, : 15 * sample_rate], threads, 3500)[1:]
    levels = 10 * np.log10(powers + 1e-12)
    loud = levels[..., :-6] >= _quantile(levels[..., :-6], 0.8)
    falls = (levels[..., :-6] - levels[..., 6:])[loud & (levels[..., :-6] > -100)]
    decay = max(float(_quantile(falls, 0.75)[0]), 1) if len(falls) else 20
    seconds = 0.42 * (16 / decay) ** 1.3 * (3 / dimensions) ** 0.3
    return float(max(min(seconds, 0.64, tracks.shape[1] / sample_rate / 8), _MIXTURE.frame_seconds))


def _quantile(values: Floats, fraction: float) -> Floats:
    rank = int(fraction * values.shape[-1])
    return np.sort(values)[..., rank : rank + 1]
