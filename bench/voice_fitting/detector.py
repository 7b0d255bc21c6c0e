"""Fit the speech detector."""

from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from unbabble.models.network import Layer, Network
from unbabble.people import spectrum
from voice_fitting import examples, layers, sounds
from voice_fitting.corpus import RATE, Floats, Speaker
from voice_fitting.examples import Rng, Stage, colours, gains, pick, unit_power

WIDTH = 64
BATCH = 48
FRAMES = 128
VOICE_DB, NO_VOICE_DB = -6, -15  # against all other sound; between them there is no label
COST_OF_A_MISS = 2.0


def fit(
    speakers: list[Speaker],
    vocal: sounds.Library,
    library: sounds.Library,
    stage: Stage,
    steps: int,
) -> Network:
    rng = stage.rng
    voices = np.stack([_voice(speakers, vocal, stage) for _ in range(2 * steps)])
    noises = stage.noises(library, speakers, 2 * steps)
    babble = partial(sounds.babble, speakers)
    crowds = np.stack([stage.play(babble, 1) for _ in range(steps // 4 + 1)])
    blocks = [layers.Block(2 * spectrum.BANDS, WIDTH)]
    blocks += [layers.Block(WIDTH, WIDTH, 3, dilation) for dilation in (1, 2, 4, 8)]
    last = nn.Linear(WIDTH, 1)
    model = nn.Sequential(*blocks, last)

    def loss(_: float) -> Tensor:
        inputs, labels, weights = map(torch.from_numpy, _batch(voices, noises, crowds, rng))
        logits = model(inputs)[..., 0]
        return nn.functional.binary_cross_entropy_with_logits(logits, labels, weights)

    layers.train(model.parameters(), loss, steps, decay=0.05)
    weights, bias = layers.folded(last)
    exported = (*(block.export() for block in blocks), Layer(weights[None], bias))
    return Network(exported)


def _voice(speakers: list[Speaker], vocal: sounds.Library, stage: Stage) -> Floats:
    if stage.rng.random() < 0.08:
        return stage.play(vocal.draw, 2 ** stage.rng.uniform(-0.25, 0.25))
    speaker = speakers[stage.rng.integers(len(speakers))]
    return stage.play(partial(_utterance, speaker), 2 ** stage.rng.uniform(-0.25, 0.3))


def _utterance(speaker: Speaker, length: int, rng: Rng) -> Floats:
    """Running speech or a few words, voiced or whispered, and now and then overloaded."""
    speech = sounds.excerpt(speaker.speech, length, rng)
    if rng.random() < 0.1:
        speech = sounds.whispered(speech, rng)
    elif rng.random() < 0.08:
        speech = np.tanh(speech * rng.uniform(0.5, 2))
    if rng.random() < 0.35:
        from_centre = abs(np.arange(length, dtype=np.float32) - abs(speech).argmax()) / RATE
        speech = speech * np.clip((rng.uniform(0.15, 1) - from_centre) / 0.04, 0, 1)
    return speech


def _batch(
    voices: Floats, noises: Floats, crowds: Floats, rng: Rng
) -> tuple[Floats, Floats, Floats]:
    """Inputs, labels and weights. Half of the tracks are a talker's, and half a noise's.

    Some talkers are in a crowd, which is not labelled in their pauses. So what may be either a
    crowd or a voice in one counts as a voice.
    """

    def some(pool: Floats) -> Floats:
        chosen = pick(pool, rng.integers(len(pool), size=BATCH), FRAMES, rng)
        return unit_power(chosen * colours(BATCH, 3, rng))

    talker = (np.arange(BATCH) % 2 == 0)[:, None, None]
    voice = some(voices) + some(voices) * gains(BATCH, -20, 0, 0.3, rng)
    noise = some(noises) + some(noises) * gains(BATCH, -30, 0, 0.6, rng)
    heavy = rng.random((BATCH, 1, 1)) < 0.5
    under_voice = np.where(heavy, gains(BATCH, -10, 5, 1, rng), gains(BATCH, -45, -10, 0.9, rng))
    in_crowd = talker & heavy & (rng.random((BATCH, 1, 1)) < 0.4)
    noise = np.where(in_crowd, some(crowds), noise)
    voice *= np.where(talker, 1, gains(BATCH, -30, -5, 0.4, rng))
    noise *= np.where(talker, under_voice, 1)
    rival = some(voices) * gains(BATCH, -10, 5, 0.5, rng)  # leaves holes, and is itself removed
    own, other = np.where(talker, voice, noise), np.where(talker, noise, voice)
    passed = examples.masks(own, other + rival, 0.5, rng) * examples.channels(BATCH, rng)
    voice, noise = voice * passed, noise * passed

    def by_step(powers: Floats) -> Floats:
        return powers.reshape(BATCH, -1, 2 * spectrum.BANDS).mean(2) + np.float32(1e-12)

    voiced, noisy = by_step(voice), by_step(noise)
    near_voiced, near_noisy = (ndimage.gaussian_filter1d(x, 4, axis=1) for x in (voiced, noisy))
    ratio = 10 * np.log10(near_voiced / (near_noisy + 1e-5 * near_voiced.max(1, keepdims=True)))
    labels = ratio > VOICE_DB
    loudness = np.sqrt((voiced + noisy) / (voiced + noisy).mean(1, keepdims=True))
    no_voice = (ratio < NO_VOICE_DB) & ~in_crowd[:, 0]
    weights = (COST_OF_A_MISS * labels + no_voice) * (0.1 + loudness)
    inputs = spectrum.network_input(voice + noise)
    return inputs, labels.astype(np.float32), weights.astype(np.float32)
