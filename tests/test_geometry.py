"""The microphones' positions, as people type and save them."""

import json

import numpy as np
import pytest

from unbabble.base.errors import InputError
from unbabble.io.geometry import read_geometry

FLAT = [[0.04, 0], [0, 0.1], [-0.04, 0]]
POSITIONS = [[*row, 0] for row in FLAT]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "mics.txt").write_bytes(text.encode(encoding))
        return tmp_path / "mics.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.04 0 0\n0 0.1 0\n-0.04 0 0\n",
        "0.04,0\r0,0.1\r-0.04,0",
        "0,04;0\n0;0,1\n-0,04;0\n;\n",
        "0,04\t0\t0\n\n0\t0,1\t0\n−0,04\t0\t0",
        '"0,04","0"\n"0","0,1"\n"-0,04","0"',
        "0,04, 0\n0, 0,1\n–0,04, 0",
        "# 3 microphones, 8 cm wide\n+.04 0 // 1 2\n0. 1E-1\n-4e-2\xa00 % last",
        "Room 2, 4 January 2024\nx (m),y (m),z (m)\n0.04,0,0\n0,0.1,0\n-0.04,0,0",
        "channel,x,y\n1,0.04,0\n2,0,0.1\n3,-0.04,0",
        "z y x\n0 0 0.04\n0 0.1 0\n0 0 -0.04",
        "Array 2\n0 0.04 0 0\n1 0 0.1 0\n2 -0.04 0 0",
        "Mic 1,0.04,0\nMic 2,0,0.1\nMic 3,-0.04,0",
        "1: (0.04, 0)\n2: (0, 0.1)\n3: (-0.04, 0)",
        "right x=0.04m y=0m\nm2 x=0m y=0.1m\nleft x=-0.04m y=0m",
        "| x | y |\n|---|---|\n| 0.04 | 0 |\n| 0 | 0.1 |\n| -0.04 | 0 |",
        "[0.04 0;\n 0 0.1;\n -0.04 0]",
        "mics:\n- [0.04, 0]\n- [0, 0.1]\n- [-0.04, 0]",
        repr(np.array(POSITIONS)),
        json.dumps(POSITIONS, separators=(",", ":")),
        json.dumps({"microphones": POSITIONS}, indent=2),
        json.dumps([{"y": y, "x": x} for x, y in FLAT], indent=2),
    ],
)
def test_any_way_of_writing_gives_the_same(saved, text):
    assert read_geometry(saved(text), 3).tolist() == POSITIONS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_any_way_of_saving_gives_the_same(saved, encoding):
    path = saved("0.04 0 # côté\r\n0 0.1\r\n-0.04 0\r\n", encoding)
    assert read_geometry(str(path), 3).tolist() == POSITIONS


def test_whole_metres_are_no_index_if_that_is_clear(saved):
    assert read_geometry(saved("0 0 0\n1 0 0"), 2).tolist() == [[0, 0, 0], [1, 0, 0]]
    assert read_geometry(saved("x y z\n0 1 0\n1 0 0"), 2).tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no positions"),
        ("1 0.04 0\n2 0 0.1\n3 -0.04 0", "x or the channel"),
        ("channel,x,y,z\n1,0.04,0,\n2,0,0.1,\n3,-0.04,0,", "x or the channel"),
        ("2 0.04 0 0\n1 0 0.1 0\n3 -0.04 0 0", "out of order"),
        ("0.04 0 0 1\n0 0.1 0 1\n-0.04 0 0 1", "4 numbers for x, y, z"),
        ("0,0,04\n0,1,0\n0,0,1", "cannot read '0,0,04'"),
        ("0,1;0\n0;0,1\n0;0;0", "'0;0;0' has 3 numbers"),
        ("0.04 0 0\n0 0.1\n-0.04 0 0", "'0 0.1' has 2 numbers, but the first row has 3"),
        ("0.04 0\n0 0.1.\n-0.04 0", "cannot read '0 0.1.'"),
        ("0.04 0\n0 0.1\n- 0.04 0", "cannot read '- 0.04 0'"),
        ("x=0.04 y=0\ny=0.1 x=0\nx=-0.04 y=0", "cannot read 'y=0.1 x=0'"),
        ("x_cm y_cm\n2 0\n0 2\n-2 0", "has 'cm'"),
        ("40 0\n0 40\n-40 0", "span 80 m.*in metres"),
        ("0.0004 0\n0 0.0004\n-0.0004 0", "span 0.0008 m"),
        ("0.1 0 0\n0.1 0 0.1\n0.1 0 0.2", "all at one point"),
        ("0.04 0\nnan 0\n-0.04 0", "channel 1 is at"),
        ("0.04 0\n-0.04 0", "2 positions for 3 channels"),
        pytest.param("RIFF" * 20000, "too long", id="audio"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"mics.txt.*{cause}"):
        read_geometry(saved(text), 3)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: cannot read the geometry"):
        read_geometry(tmp_path / "absent", 3)


@pytest.mark.parametrize(
    "rows", [[0, 0.1, 0.2], [[0, 0], [1]], np.ones((3, 4)), np.eye(3) * 1j, {"x": 0}, None]
)
def test_other_arrays_are_refused_by_the_option_s_name(rows):
    with pytest.raises(InputError, match=r"^geometry must be") as error:
        read_geometry(rows, 3)
    assert error.value.message.for_command.startswith("--geometry must be")


@pytest.mark.parametrize("rows", [FLAT, [[np.nan, 0], *FLAT, [99, 99]]])
def test_channels_that_are_not_used_need_no_position(rows):
    expected = [[np.nan] * 3, *POSITIONS, [np.nan] * 3]
    np.testing.assert_array_equal(read_geometry(rows, 5, (1, 2, 3)), expected)


def test_rows_for_channels_out_of_order_are_ambiguous():
    assert read_geometry(FLAT, 3, (2, 0, 1)).tolist() == POSITIONS
    with pytest.raises(InputError, match="rising order"):
        read_geometry(FLAT, 5, (3, 1, 2))
