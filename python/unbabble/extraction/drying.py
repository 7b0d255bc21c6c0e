"""Suppressing the late reverberation that prediction leaves in the tracks."""

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.models.refiner import DRYING


def dried(
    images: Floats, microphones: Indices, dry: Floats, heard: Floats, sample_rate: int, threads: int
) -> Floats:
    """The images (source, image, sample) at ``microphones`` (source, image), corrected in place.

    They are of the ``dry`` audio (microphone, sample). What that lacks of the ``heard`` audio shows
    where the room rings.
    """
    for microphone in np.unique(microphones).tolist():
        here, mixture = microphones == microphone, dry[[microphone]]
        sources, column = np.flatnonzero(here.any(1)), here.argmax(1)
        late, more = heard[microphone] - mixture, np.zeros_like(images[:, 0])
        tracks = images[sources, column[sources]]
        more[sources] = DRYING.corrections(tracks, mixture, late, sample_rate, threads)
        images[here] += more[here.nonzero()[0]]
    return images
