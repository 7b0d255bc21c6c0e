"""The calls that work on one recording and return their results in memory."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from unbabble.api.result import Result
from unbabble.base.arrays import Floats
from unbabble.base.checks import describe
from unbabble.base.errors import InputError
from unbabble.base.summary import Piece, Progress, Summary
from unbabble.io.geometry import Geometry
from unbabble.io.recording import open_recording
from unbabble.io.rttm import read_guide
from unbabble.live.samples import samples_of
from unbabble.methods import Options
from unbabble.methods.options import Filter
from unbabble.output.loudness import level
from unbabble.output.paths import StrPath
from unbabble.pipeline import offline
from unbabble.pipeline.settings import Settings

Audio = ArrayLike | StrPath | Sequence[StrPath]


def separate(
    audio: Audio,
    sample_rate: int | None = None,
    n_sources: int | None = None,
    method: str | Options = "fullrank",
    *,
    max_sources: int = 8,
    by_place: bool = False,
    reference_channel: int | None = None,
    channels: Sequence[int] | None = None,
    filter: Filter | None = None,
    dereverberate: bool = False,
    geometry: Geometry | None = None,
    images: bool = False,
    loudness: float | None = None,
    guide: StrPath | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find the talkers in a recording and return a track for each.

    Parameters
    ----------
    audio
        An array (n_samples, n_channels), a file, or a list of files that are the microphones of
        one recording.
    sample_rate
        In Hz. Needed for an array.
    n_sources
        The number of tracks. By default the talkers are counted.
    method
        ``"fullrank"``, ``"cacgmm"``, ``"watson"``, ``"hermitian"``, ``"hermitian-fcm"``, one of the
        last three with ``-paper`` appended, or an options object.
    max_sources
        The most people that counting may find. Reaching it gives a warning in the result.
    by_place
        Give a track to each place that makes sound, and not to each person: for loudspeakers.
    reference_channel
        The microphone at which everyone is heard. By default it is channel 0, unless that is dead,
        and a talker who is clearly better heard at another microphone is taken from that one.
    channels
        The channels to use. By default all.
    filter
        ``"wiener"`` distorts least, ``"mask"`` is quickest, and ``"mvdr"`` is linear.
        By default the method's own.
    dereverberate
        Keep each talker's direct sound and its first 50 ms, and send the late reverberation to the
        residual. This is the best setting for speech recognisers.
    geometry
        The microphones' positions in metres, (n_channels, 2 or 3), or a text file of them. Each
        segment then gets a direction.
    images
        Also return each talker at every microphone.
    loudness
        Bring every track to this loudness in LUFS, such as -23, or as near as none clips.
        By default the tracks keep the input's scale.
    guide
        An RTTM file of who spoke when. It names the tracks, and is evidence for the model.
    seed
        For the random starts. ``"cacgmm"`` and ``"hermitian-paper"`` have one only in the Wiener
        filter. The same input and seed give the same output on any number of threads.
    threads
        By default, every core that the process may use.
    progress
        Called now and then with the finished fraction, from 0 to 1.

    Raises
    ------
    InputError
        If the recording, the guide or an option cannot be used.
    """
    settings = Settings.among(locals())
    if not isinstance(guide, str | os.PathLike | None):
        raise InputError(f"guide must be the path of an RTTM file, not {describe(guide)}")
    pieces: list[Piece] = []
    with open_recording(audio, sample_rate) as recording:
        turns = None if guide is None else read_guide(guide, os.path.abspath(recording.name))
        summary, analysis = offline.run(
            recording, settings, pieces.append, guide=turns, progress=progress
        )

        def read(start: int, stop: int, channels: list[int] | None = None) -> Floats:
            return recording.read(start - summary.lead, stop - summary.lead, channels)

        sources, residual, heard = _joined(pieces, summary)
        mixture = read(0, summary.n_samples, [summary.reference_channel])[0]
        samples = samples_of(read, sources, residual, summary.sample_rate)
    gains, lowered = level(
        summary, lambda k, start, stop: sources[k, start:stop], settings.loudness
    )
    if settings.loudness is not None:
        sources *= np.array(gains, np.float32)[:, None]
    return Result(
        **vars(replace(summary, warnings=recording.warnings + summary.warnings + lowered)),
        sources=sources,
        residual=residual,
        images=heard,
        gains=gains,
        _mixture=mixture,
        _analysis=analysis,
        _samples=samples,
    )


def _joined(pieces: list[Piece], summary: Summary) -> tuple[Floats, Floats, Floats | None]:
    """The sources, the residual and the images. Each piece is freed once it is copied."""
    shape, images = (summary.n_sources, summary.n_samples), None
    sources, residual = np.empty(shape, np.float32), np.empty(shape[1], np.float32)
    if pieces[0].images is not None:
        images = np.empty((*shape, pieces[0].images.shape[2]), np.float32)
    while pieces:
        piece = pieces.pop()
        span = slice(piece.start, piece.start + len(piece.residual))
        residual[span] = piece.residual
        for source, track in enumerate(summary.order):
            sources[source, span] = piece.sources[track]
            if images is not None and piece.images is not None:
                images[source, span] = piece.images[track]
    return sources, residual, images


def count_sources(
    audio: Audio,
    sample_rate: int | None = None,
    method: str | Options = "fullrank",
    *,
    max_sources: int = 8,
    by_place: bool = False,
    reference_channel: int | None = None,
    channels: Sequence[int] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> int:
    """The number of talkers that `separate` finds with the same arguments."""
    settings = Settings.among(locals())
    with open_recording(audio, sample_rate) as recording:
        return offline.count(recording, settings)
