"""Fitting the chosen method to audio that is in memory."""

from unbabble import methods
from unbabble.counting import find_talkers
from unbabble.errors import InputError
from unbabble.methods import cacgmm, fullrank, hermitian, watson
from unbabble.model import Explanation, Masking, Model, Nobody, Task
from unbabble.tiles import Floats


def check_guidable(options: methods.Options) -> None:
    if not isinstance(options, methods.FullRank | methods.Cacgmm):
        raise InputError("this method cannot follow a guide; use method 'fullrank' or 'cacgmm'")


def count(audio: Floats, task: Task, options: methods.Options) -> int:
    """The number of sources that `fit` finds."""
    if task.n_sources is None and isinstance(options, methods.FullRank | methods.Cacgmm):
        return find_talkers(audio, task).count
    return fit(audio, task, options)[0].n_sources


def fit(audio: Floats, task: Task, options: methods.Options) -> tuple[Model, Explanation | None]:
    """The model, and how it divides this audio if fitting has already worked that out."""
    if task.n_sources == 0:
        return Nobody.at(task.sample_rate, len(audio), 1.0), None
    if isinstance(options, methods.Watson):
        return Masking(watson.fit(audio, task, options)), None
    if isinstance(options, methods.Hermitian):
        return Masking(hermitian.fit(audio, task, options)), None
    surplus = 3 if isinstance(options, methods.Cacgmm) else 8
    talkers = None if task.guide else find_talkers(audio, task, surplus)
    if talkers is not None and talkers.count == 0:
        return Nobody.at(task.sample_rate, len(audio), talkers.confidence), None
    if isinstance(options, methods.Cacgmm):
        return cacgmm.fit(audio, task, options, talkers)
    return fullrank.fit(audio, task, options, talkers)
