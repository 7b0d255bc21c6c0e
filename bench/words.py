"""Word error of a recogniser on simulated conversations. The count is never given.

What the recogniser hears in each dry turn is the truth. "By turn" cuts each true turn of 1.5 s or
more from its talker's track. "By talker" joins all that is heard in a track's own segments, so a
missed, false or confused segment counts. This needs torch and transformers.
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import metrics
import numpy as np
from conversations import Library, Rendered, render, suites
from metrics import Floats
from nara_wpe.wpe import wpe_v8
from paper_rooms import table
from scipy.optimize import linear_sum_assignment

import unbabble
from unbabble import blocks

Turns = Sequence[tuple[int, float, float]]
Words = list[str]
LEAST_SECONDS, TAIL_SECONDS, MOST_SECONDS = 1.5, 0.1, 25


def nara(heard: Rendered) -> Floats:
    """64 ms frames, 10 taps, a delay of 2 and 3 iterations."""
    spectrogram = blocks.stft(heard.mixture, 1024).mT.astype(complex)
    return blocks.istft(wpe_v8(spectrogram, 10, 2, 3).mT, len(heard.mixture))


def ours(audio: Floats, **options: object) -> tuple[Floats, Turns]:
    result = unbabble.separate(audio, 16000, reference_channel=0, **options)
    return result.sources, result.segments


FRONT_ENDS: dict[str, Callable[[Rendered], tuple[Floats, Turns | None]]] = {
    "microphone": lambda heard: (heard.mixture.T[:1], None),
    "nara_wpe": lambda heard: (nara(heard).T[:1], None),
    "default": lambda heard: ours(heard.mixture),
    "nara_wpe+default": lambda heard: ours(nara(heard)),
    "dereverberate": lambda heard: ours(heard.mixture, dereverberate=True),
    "dereverberate+mvdr": lambda heard: ours(heard.mixture, dereverberate=True, filter="mvdr"),
    "early": lambda heard: (heard.early, heard.turns),
}


class Recogniser:
    def __init__(self, model: str) -> None:
        here = Path(__file__).resolve().parent  # transformers would import our kernels.py
        sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
        from transformers import pipeline

        self._pipeline = pipeline("automatic-speech-recognition", model)
        whisper = {"language": "en", "num_beams": 1, "max_new_tokens": 100}
        self._options = {"generate_kwargs": whisper} if "whisper" in model else {}

    def __call__(self, track: Floats, start: float, end: float) -> Words:
        edges = np.linspace(start, end + TAIL_SECONDS, int((end - start) / MOST_SECONDS) + 2)
        words = []
        for first, last in itertools.pairwise((edges * 16000).astype(int)):
            if (clip := track[first:last]).std() > 0 and len(clip) > 1600:
                text = self._pipeline(clip * (0.05 / clip.std()), **self._options)["text"]
                words += "".join(c for c in text.lower() if c.isalnum() or c in " -").split()
        return words


def edits(said: Words, heard: Words) -> int:
    row = np.arange(len(heard) + 1)
    for word in said:
        row = np.minimum(row + 1, np.r_[row[0] + 1, row[:-1] + [word != other for other in heard]])
        row = np.minimum.accumulate(row - np.arange(len(row))) + np.arange(len(row))
    return int(row[-1])


def by_talker(turns: Turns, words: Sequence[Words], count: int) -> list[Words]:
    pairs = sorted(zip(turns, words, strict=True), key=lambda pair: pair[0][1])
    return [[w for turn, each in pairs if turn[0] == k for w in each] for k in range(count)]


def errors(heard: Rendered, names: list[str], listen: Recogniser) -> Iterator[list[float]]:
    """For each front end: both measures' edits and words, SI-SDR and diarization error."""
    said = [listen(heard.dry[k], start, end) for k, start, end in heard.turns]
    long = [
        (t, w) for t, w in zip(heard.turns, said, strict=True) if t.end - t.start >= LEAST_SECONDS
    ]
    for name in names:
        tracks, segments = FRONT_ENDS[name](heard)
        spare = [tracks[0] if segments is None else heard.mixture[:, 0]] * len(heard.early)
        filled = np.vstack([tracks, *spare[len(tracks) :]])
        si_sdr, paired = metrics.match(heard.early, filled)
        wrong = sum(edits(words, listen(filled[paired[k]], a, b)) for (k, a, b), words in long)
        whole = error = np.nan
        if segments is not None:
            count = max(len(tracks), len(heard.early))
            found = by_talker(segments, [listen(tracks[k], a, b) for k, a, b in segments], count)
            costs = np.array(
                [[edits(a, b) for b in found] for a in by_talker(heard.turns, said, count)]
            )
            whole = costs[linear_sum_assignment(costs)].sum()
            error = metrics.diarization_error(heard.turns, segments)
        yield [
            wrong,
            sum(len(w) for _, w in long),
            whole,
            sum(map(len, said)),
            si_sdr.mean(),
            error,
        ]


def percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("speech", type=Path, help="folder of files named SPEAKER-anything, a minute or more each")
    add("--rooms", type=Path, help="folder of measured impulse responses, for `measured`")
    add("--suites", nargs="+", choices=list(suites(measured=True)), default=["lively"])
    add("--seeds", nargs="+", type=int, default=[100])
    add("--seconds", type=float, default=40, help="of each conversation")
    add("--model", default="facebook/wav2vec2-base-960h", help="or such as openai/whisper-base")
    add("--front-ends", nargs="+", choices=list(FRONT_ENDS), default=list(FRONT_ENDS))
    args = parser.parse_args()
    library, listen = Library(args.speech, None, args.rooms), Recogniser(args.model)
    header = ["front end", "word error by turn", "by talker", "SI-SDR", "diarization error"]
    for suite in args.suites:
        scenes = [
            s for seed in args.seeds for s in suites(seed, args.seconds, measured=True)[suite]
        ]
        found = np.mean([[*errors(render(s, library), args.front_ends, listen)] for s in scenes], 0)
        rows = (
            [name, percent(a / b), percent(c / d), si_sdr, percent(error)]
            for name, (a, b, c, d, si_sdr, error) in zip(args.front_ends, found, strict=True)
        )
        table(f"`{suite}`: {found[0, 3] * len(scenes):.0f} words, {args.model}", header, rows)


if __name__ == "__main__":
    main()
