"""Fixtures for a resolved workspace of synthetic people. Load them with `pytest_plugins`."""

import shutil

import pytest

from erdesk import Workspace
from tests.support.town import generate_people_rows, write_rows


def _build_town(directory):
    with Workspace(directory / "town") as workspace:
        workspace.load(
            write_rows(directory / "people.csv", generate_people_rows()), preset="people", key="id"
        )
        workspace.resolve()


@pytest.fixture(scope="session")
def resolved_town_template(get_template):
    return get_template("town", _build_town)


@pytest.fixture
def town_directory(resolved_town_template, tmp_path):
    """Return the path of a resolved workspace of about 280 people, beside people.csv."""
    shutil.copytree(resolved_town_template, tmp_path, dirs_exist_ok=True)
    return tmp_path / "town"


@pytest.fixture
def town_workspace(town_directory):
    with Workspace(town_directory) as workspace:
        yield workspace
