"""What becomes of a folder that exists: it is kept as finished, replaced, or refused."""

from pathlib import Path

from unbabble.base.errors import InputError, Message, switch
from unbabble.io.recording import Recording
from unbabble.output.edits import added, edited
from unbabble.output.growing import holds_raw
from unbabble.output.record import Record, read_record
from unbabble.pipeline.settings import Settings


def finished(folder: Path, request: Record, recording: Recording, overwrite: bool) -> Record | None:
    """Return the record of a folder that already answers the request, or None if it may be written.

    Raises
    ------
    InputError
        If writing would replace something that must be kept.
    """
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder; move it or choose another output")
    if holds_raw(folder):
        raise InputError(
            f"{folder}: holds a live recording, which is never replaced; choose another output"
        )
    record = read_record(folder)
    difference = _difference(folder, record, request) if record else ""
    if record and not (overwrite or difference):
        return record
    cause = Message.of(f"{folder}: ", *((difference, ", and ") if difference else ()))
    if foreign := added(folder, record):
        raise InputError(
            cause,
            f"holds files that unbabble did not write, such as {foreign[0]}; "
            "move them or choose another output folder",
        )
    if record:
        source = recording if _same_input(record, request) else None
        if name := next(edited(folder, record, source), None):
            raise InputError(
                cause,
                f"its {name} seems to have been edited; "
                "move or delete that file, or choose another output folder",
            )
        if not overwrite:
            raise InputError(f"{folder}: ", difference, "; replace it with ", switch("overwrite"))
    return None


def _same_input(record: Record, request: Record) -> bool:
    digests = [[item["sha256"] for item in side["inputs"]] for side in (record, request)]
    return digests[0] == digests[1] and None not in digests[1]


def _difference(folder: Path, record: Record, request: Record) -> str:
    if not _same_input(record, request):
        return "holds the result for a different input"
    made = record["settings"]
    # What release 0.1.0 did by default now has to be asked for.
    implied = {"by_place": True, "reference_channel": record["reference_channel"]}
    for key, value in request["settings"].items():
        if "by_place" not in made and (key, value) in implied.items():
            continue
        if made.get(key, getattr(Settings, key, None)) != value:
            return f"was made with a different {key}"
    for extra in request["extras"]:
        if extra not in record["extras"]:
            return Message.of("was made without ", switch(extra))
    for name in record["files"]:
        if not (folder / name).is_file():
            return f"its {name} has been removed"
    return ""
