"""Folders that earlier releases wrote. Release 0.1.0 made `formats/1` from the example."""

import os
import shutil
from pathlib import Path

import pytest
from test_output import EDITABLE, snapshot, tamper

from unbabble import InputError, Segment, separate_file, separate_files


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "formats/1", tmp_path / "in"))


def test_version_1_opens_whole_and_is_left_untouched():
    before = snapshot(Path())
    written = separate_file("talk.flac", ".", n_sources=2, labels=True, clips=True)
    assert written.skipped
    assert written.tracks == (Path("talk/source_1.wav"), Path("talk/source_2.wav"))
    assert written.names == ("source_1", "source_2")
    assert written.segments == (Segment(0, 0.0, 1.5), Segment(1, 0.475, 1.5))
    assert (written.speaking_time, written.confidence, written.warnings) == ((1.5, 1.025), 1, ())
    assert (written.microphones, written.gains) == ((0, 0), (1, 1))
    assert snapshot(Path()) == before


def test_version_1_answers_the_options_that_ask_for_its_behaviour():
    assert separate_file("talk.flac", ".", n_sources=2, by_place=True, reference_channel=0).skipped
    with pytest.raises(InputError, match="different reference_channel"):
        separate_file("talk.flac", ".", n_sources=2, reference_channel=1)


def test_version_1_is_replaced_only_on_request():
    with pytest.raises(InputError, match="different n_sources"):
        separate_file("talk.flac", ".", n_sources=1)
    separate_file("talk.flac", ".", n_sources=1, overwrite=True)
    assert sorted(path.name for path in Path("talk").glob("*.wav")) == [
        "residual.wav",
        "source_1.wav",
    ]


def test_version_1_is_not_taken_for_input():
    assert [written.folder.name for written in separate_files(".", "../out")] == ["talk"]


@pytest.mark.parametrize("name", EDITABLE)
def test_version_1_keeps_edits_without_having_digests(name):
    tamper(Path("talk", name))
    before = snapshot(Path())
    with pytest.raises(InputError, match="edited"):
        separate_file("talk.flac", ".", n_sources=1, overwrite=True)
    assert snapshot(Path()) == before


def test_version_1_goes_by_time_only_where_content_cannot_tell():
    for path in Path("talk").rglob("*"):
        os.utime(path, (1e9, 1e9))
    shutil.copytree("talk", "other")
    Path("other/segments.rttm").unlink()
    Path("other.flac").write_bytes(Path("talk.flac").read_bytes() + b"\0")
    for folder in ("talk", "other"):
        os.utime(f"{folder}/source_2.wav", (2e9, 2e9))
    assert not separate_file("talk.flac", ".", n_sources=0, overwrite=True).skipped
    with pytest.raises(InputError, match=r"source_2\.wav seems"):
        separate_file("other.flac", ".", n_sources=0, overwrite=True)
