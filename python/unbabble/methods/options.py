"""Options of our own two methods."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from unbabble.base.checks import check_fields, optional, real, whole

Filter = Literal["wiener", "mask", "mvdr"]
FILTERS: tuple[Filter, ...] = get_args(Filter)


@dataclass(frozen=True)
class FullRank:
    """The default: an angular Gaussian mixture refined by a full-rank spatial model.

    Attributes
    ----------
    frame_seconds
        Length of the last stage's frames. By default it is chosen from the room's decay.
    iterations
        Of the last stage; the earlier ones take half as many. Turns give a close start, so all are
        halved where few talk at once or a window lasts 20 s or more, and cut to a third for both.
        Two are taken at a time, as one long step.
    """

    frame_seconds: float | None = None
    iterations: int = 24
    default_filter: ClassVar[str] = "wiener"

    def __post_init__(self) -> None:
        check_fields(self, frame_seconds=optional(real(0.032, 1)), iterations=whole(1, 10_000))


@dataclass(frozen=True)
class Cacgmm:
    """The quick choice: a complex angular central Gaussian mixture with a noise class.

    Attributes
    ----------
    frame_seconds
        Length of a frame.
    overlap
        How many frames cover each sample.
    iterations
        Of EM.
    """

    frame_seconds: float = 0.192
    overlap: int = 2
    iterations: int = 5
    default_filter: ClassVar[str] = "wiener"

    def __post_init__(self) -> None:
        check_fields(
            self, frame_seconds=real(0.008, 1), overlap=whole(2, 8), iterations=whole(1, 10_000)
        )
