"""The examples in the documentation run, and the references leave nothing out."""

import argparse
import ast
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unbabble
from unbabble.cli.arguments import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_for(page):
    """A page's Python blocks and unbabble commands, in order, as one program."""
    steps = []
    for skipped, language, code in FENCE.findall(page.read_text("utf-8")):
        if language == "python" and not skipped:
            steps.append(code)
        if language == "sh" and not skipped:
            for line in re.findall(r"^unbabble .*", code.replace("\\\n", " "), re.MULTILINE):
                command = [sys.executable, "-m", *shlex.split(line, comments=True)]
                steps.append(f"import subprocess; subprocess.run({command!r}, check=True)")
    return "\n".join(steps)


@pytest.mark.parametrize("page", [p for p in PAGES if script_for(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = script_for(page)
    if ".plot(" in script:
        pytest.importorskip("matplotlib")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_option_is_documented():
    text = (ROOT / "docs/command.md").read_text("utf-8")
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    options = {o for parser in commands.choices.values() for o in parser._option_string_actions}
    assert not {option for option in options if not re.search(f"`{option}[ `]", text)}


def test_every_public_name_is_documented():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    names = [*unbabble.__all__, *unbabble.blocks.__all__]
    names += inspect.signature(unbabble.separate).parameters
    assert not [name for name in names if not re.search(f"`{name}[`(]", text)]


@pytest.mark.parametrize("name", ["FullRank", "Cacgmm", "Watson", "Hermitian"])
def test_method_options_are_documented_with_their_defaults(name):
    text = (ROOT / "docs/api.md").read_text("utf-8")
    table = text.partition(f"| `{name}` | Default |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", table, re.MULTILINE)
    assert {option: ast.literal_eval(value) for option, value in rows} == vars(
        getattr(unbabble, name)()
    )
