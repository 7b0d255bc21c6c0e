"""Make the synthetic example recording and the dry voices that the tests mix.

    pip install piper-tts huggingface_hub pyroomacoustics soundfile
    python examples/make_audio.py

Piper text-to-speech voices say sentences written for this project. Piper samples its prosody
at random, so each run gives slightly different audio.
"""

from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly

ROOT = Path(__file__).resolve().parents[1]
RATE = 16_000
LABEL = "Synthetic speech: Piper text-to-speech, made by examples/make_audio.py"
VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
)

# For each voice: the start in seconds, the direction in degrees, and the words.
EXAMPLE = (
    (0.2, 35, "The ferry leaves at seven, so pack your boots tonight. I have put the tickets "
              "and a flask of tea beside the door, next to your yellow raincoat."),
    (1.5, 95, "Somebody has moved my ladder again. I wanted to clear the gutters "
              "before the rain comes back on Thursday, and now I cannot even reach the roof."),
    (3.0, 150, "This soup needs more pepper, and perhaps a little lemon. "
               "Would one of you pass me the wooden spoon from the top drawer?"),
)  # fmt: skip

# Utterance i is said by voice i % 3.
UTTERANCES = (
    "A narrow path climbs from the harbour to the old lighthouse. Sheep graze on both sides, "
    "and in June the cliffs are covered with small pink flowers that shake in the wind.",
    "We changed the front tyre just outside the village. Then the engine refused to start, "
    "so we pushed the van downhill, past the church, and jumped in as soon as it coughed.",
    "Mix the flour with cold butter until it looks like sand. Add three spoons of water, "
    "press the dough into a ball, and leave it somewhere cool for about half an hour.",
    "The library closes early on Fridays, which nobody ever remembers. Books can be dropped "
    "through the brass slot, but maps and magazines should be kept until Monday morning.",
    "Just after midnight a fox crossed the empty square. It stopped by the fountain, "
    "sniffed at a paper bag, and vanished behind the bakery without making any sound at all.",
    "Our choir rehearses above a bicycle shop. The room is cramped and the piano is flat, "
    "yet forty people squeeze in every week, chiefly because the biscuits are so good.",
)


def load(name: str) -> PiperVoice:
    model, config = (
        hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in (".onnx", ".onnx.json")
    )
    return PiperVoice.load(model, config)


def say(voice: PiperVoice, text: str) -> np.ndarray:
    """Dry speech at RATE, with an rms of 0.05."""
    speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    speech = resample_poly(speech, RATE, voice.config.sample_rate)
    return 0.05 * speech / speech.std()


def record(voices: list[PiperVoice]) -> np.ndarray:
    """Ten seconds from two microphones 12 cm apart, in a room with an RT60 of 0.25 s."""
    size, centre = [5.5, 4.4, 2.7], np.array([2.6, 1.8, 1.2])
    absorption, order = pra.inverse_sabine(0.25, size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=order)
    room.add_microphone_array(np.stack([centre - [0.06, 0, 0], centre + [0.06, 0, 0]], axis=1))
    for voice, (start, degrees, text) in zip(voices, EXAMPLE, strict=True):
        angle = np.radians(degrees)
        position = centre + [1.1 * np.cos(angle), 1.1 * np.sin(angle), 0.15]
        room.add_source(position, signal=say(voice, text), delay=start)
    room.simulate()
    mixture = np.zeros((10 * RATE, 2))
    heard = room.mic_array.signals.T[: len(mixture)]
    mixture[: len(heard)] = heard
    mixture += 0.005 * mixture.std() * np.random.default_rng(0).standard_normal(mixture.shape)
    return 0.7 * mixture / np.abs(mixture).max()


def write(path: Path, audio: np.ndarray, **options: float) -> None:
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, audio[0].size, **options) as file:
        file.comment = LABEL
        file.write(audio)


def main() -> None:
    voices = [load(name) for name in VOICES]
    write(ROOT / "examples/three_talkers.flac", record(voices))
    for index, text in enumerate(UTTERANCES):
        speech = say(voices[index % len(voices)], text)
        write(ROOT / f"tests/data/voice_{index}.ogg", speech, compression_level=0.1)


if __name__ == "__main__":
    main()
