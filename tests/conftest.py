"""Fixtures that several test files share."""

import logging

import pytest

from unbabble.models import local_gaussian

# No test in these files may lean on the guards of the local Gaussian model's kernel.
QUALITY_TESTS = {"test_separate.py", "test_people.py", "test_guides.py", "test_watson.py"}


@pytest.fixture
def dropped_updates(caplog):
    """A function that lists (powers, covariances) for each fit so far that dropped updates."""
    name = local_gaussian.__name__
    caplog.set_level(logging.INFO, name)
    return lambda: [record.args for record in caplog.get_records("call") if record.name == name]


@pytest.fixture(autouse=True)
def no_dropped_updates_in_quality_tests(request):
    dropped = (
        request.getfixturevalue("dropped_updates") if request.path.name in QUALITY_TESTS else list
    )
    yield
    assert dropped() == []
