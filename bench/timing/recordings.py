"""Recordings of any shape, made in a moment. They are good for timing, not for scoring."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.fft import irfft, rfft, rfftfreq
from scipy.signal import resample_poly

VOICES = sorted((Path(__file__).parents[2] / "tests" / "data").glob("voice_[012].ogg"))
"""The other files have the same three voices."""
LOOP_SECONDS = 30.0  # a longer recording repeats, under fresh noise
RT60 = 0.3
SPEED_OF_SOUND = 343.0


@dataclass(frozen=True)
class Shape:
    channels: int = 4
    talkers: int = 3
    seconds: float = 10.0
    rate: int = 16000
    in_turn: bool = False
    """As in a meeting. Otherwise most talk at any moment."""

    @property
    def talking(self) -> float:
        """The share of the loop for which each talker speaks."""
        return 1.1 / self.talkers if self.in_turn else 0.8

    def __str__(self) -> str:
        talk = f"{self.talkers} {'in turn' if self.in_turn else 'at once'}"
        return f"{self.channels} ch, {talk}, {self.seconds:g} s, {self.rate} Hz"


def _dry(talker: int, shape: Shape, length: int) -> NDArray[np.float32]:
    """A voice that is used again is slowed down, so as to be someone else's."""
    again, index = divmod(talker, len(VOICES))
    voice, rate = soundfile.read(VOICES[index], dtype="float32")
    voice = resample_poly(voice / voice.std(), shape.rate * (4 + again), rate * 4)
    voice = np.resize(voice, length)
    voice[int(shape.talking * length) :] = 0
    return np.roll(voice, talker * length // shape.talkers)


def _loop(shape: Shape, length: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """(sample, channel): a plane wave and a tail of decaying noise from each talker."""
    microphones = 0.1 * np.exp(2j * np.pi * np.arange(shape.channels) / shape.channels)
    span = np.pi if shape.channels == 2 else 2 * np.pi
    hz = rfftfreq(length, 1 / shape.rate).astype(np.float32)
    times = np.arange(int(RT60 * shape.rate)) / shape.rate
    decay = 10 ** (-3 * times / RT60) * (times > 0.004)
    decay *= 0.5 / np.linalg.norm(decay)
    spectrum = np.zeros((shape.channels, len(hz)), np.complex64)
    for talker in range(shape.talkers):
        direction = np.exp(1j * span * (talker + 0.5) / shape.talkers)
        delays = ((microphones / direction).real / SPEED_OF_SOUND).astype(np.float32)
        tails = (decay * rng.standard_normal((shape.channels, len(decay)))).astype(np.float32)
        paths = np.exp(-2j * np.pi * np.outer(delays, hz)) + rfft(tails, length)
        spectrum += paths * rfft(_dry(talker, shape, length))
    loop = irfft(spectrum, length).T
    return np.ascontiguousarray(loop * (0.5 / np.abs(loop).max()))


def write(shape: Shape, path: Path) -> None:
    """Write a 16-bit recording, and beside it an RTTM file of who speaks when."""
    rng = np.random.default_rng(0)
    total = round(shape.seconds * shape.rate)
    length = min(total, round(LOOP_SECONDS * shape.rate))
    loop = _loop(shape, length, rng)
    with soundfile.SoundFile(path, "w", shape.rate, shape.channels, "PCM_16") as file:
        for start in range(0, total, length):
            hiss = 1e-3 * (rng.random(loop.shape, np.float32) - 0.5)
            file.write((loop + hiss)[: total - start])

    period, lines = length / shape.rate, []
    for talker in range(shape.talkers):
        for begin in np.arange((talker / shape.talkers - 1) * period, shape.seconds, period):
            start, end = np.clip([begin, begin + shape.talking * period], 0, shape.seconds)
            if end - start > 0.01:
                turn = f"{start:.3f} {end - start:.3f} <NA> <NA> talker{talker}"
                lines.append(f"SPEAKER {path.stem} 1 {turn} <NA> <NA>\n")
    path.with_suffix(".rttm").write_text("".join(lines), encoding="utf-8")


def copies(path: Path) -> Iterator[tuple[str, list[Path]]]:
    """The recording in each kind of file. The lossy ones hold its first two channels."""
    audio, rate = soundfile.read(path, dtype="float32")
    yield "WAV", [path]
    for kind, suffix in (("FLAC", ".flac"), ("Vorbis", ".ogg"), ("MP3", ".mp3")):
        copy, channels = path.with_suffix(suffix), audio.shape[1] if kind == "FLAC" else 2
        with soundfile.SoundFile(copy, "w", rate, channels) as file:
            for start in range(0, len(audio), rate):  # libsndfile's Vorbis overflows on more
                file.write(audio[start : start + rate, :channels])
        yield kind, [copy]
    for kind, suffix, codec in (("AAC", ".m4a", "aac"), ("Opus", ".webm", "libopus")):
        with av.open(path.with_suffix(suffix), "w") as container:
            stream = container.add_stream(codec, rate, layout="stereo")
            frame = av.AudioFrame.from_ndarray(audio.T[:2].copy(), "fltp", "stereo")
            frame.sample_rate = rate
            container.mux([*stream.encode(frame), *stream.encode()])
        yield f"{kind} in {suffix}", [path.with_suffix(suffix)]
    parts = [path.with_stem(f"channel_{index}") for index in range(audio.shape[1])]
    for part, channel in zip(parts, audio.T, strict=True):
        soundfile.write(part, channel, rate)
    yield "`--stack`", parts
