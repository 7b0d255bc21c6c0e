"""The full-rank model's Wiener filter."""

import numpy as np

from unbabble.gaussians import Gaussians
from unbabble.stft import Stft
from unbabble.whitening import Whitening


def test_a_diverged_bin_is_silent_and_the_others_are_untouched():
    stft = Stft(16000, 64)
    x = stft.forward(np.random.default_rng(0).standard_normal((2, 4000), np.float32), 1)
    space = Whitening.fit(x, 1)
    masks = np.full((*x.shape[:2], 3, 16), 1 / 3, np.float32)
    model = Gaussians.start(stft, space, space.apply(x, 1), masks, 1)
    expected = model.wiener(2, 1, 1)
    assert expected[2, :, :, 5].any()
    expected[2, :, :, 5] = 0

    model.power[2, 7, 0, 5] = np.inf
    np.testing.assert_array_equal(model.wiener(2, 1, 1), expected)
