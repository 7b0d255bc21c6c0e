"""The recordings that are refused before a sample is read."""

from collections.abc import Sequence

from unbabble.base.errors import InputError, Message, option
from unbabble.io.recording import Recording

MAX_CHANNELS = 32
MIN_SECONDS, MAX_HOURS = 0.25, 24

STACK_HINT = Message.of(
    "; if each microphone has its own file, pass them all ",
    Message.either("as a list", "with --stack"),
)


def chosen_channels(
    recording: Recording, channels: Sequence[int] | None, reference_channel: int | None
) -> tuple[int, ...]:
    """The channels asked for, once the recording is known to be within the limits."""
    name, available = recording.name, recording.n_channels
    if available == 1:
        raise InputError(
            f"{name}: is mono, and talkers are told apart by the differences between "
            f"microphones, so at least two are needed",
            STACK_HINT,
        )
    channels = channels_among(name, available, channels or range(available), reference_channel)
    for channel in channels:
        seconds = recording.length(channel) / recording.sample_rate
        if seconds < MIN_SECONDS:
            raise InputError(
                f"{recording.origin(channel)}: is too short at {seconds:.3g} s; "
                f"give at least {MIN_SECONDS} s, and preferably several seconds"
            )
        if seconds > MAX_HOURS * 3600:
            raise InputError(
                f"{recording.origin(channel)}: {seconds / 3600:.1f} hours are over the limit of "
                f"{MAX_HOURS}; cut it into pieces"
            )
    return channels


def channels_among(
    name: str, available: int, channels: Sequence[int], reference_channel: int | None
) -> tuple[int, ...]:
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"{name}: {len(channels)} channels are over the limit of {MAX_CHANNELS}; "
            "choose some with ",
            option("channels"),
        )
    for argument, number in (("channels", max(channels)), ("reference_channel", reference_channel)):
        if number is not None and number >= available:
            raise InputError(
                f"{name}: ",
                option(argument),
                f" names channel {number}, but there are {available}; "
                f"choose from 0 to {available - 1}",
            )
    return tuple(channels)
