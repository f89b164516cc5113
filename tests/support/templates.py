"""A pytest plugin that builds each shared workspace once, for all test processes."""

import csv
import shutil
from functools import partial
from types import SimpleNamespace

import pytest
from filelock import FileLock

_EXCERPT_HOUSEHOLD_STEP = 3
_EXCERPT_REQUIRED_IDS = "r0002", "r0003"  # The documentation's examples name these records.


@pytest.fixture(scope="session")
def get_template(tmp_path_factory, request):
    """A function that returns the read-only directory `name`, which `build(directory)` fills."""
    root = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):  # The xdist workers share the parent directory.
        root = root.parent

    def get_template(name, build):
        directory = root / f"{name}-template"
        with FileLock(directory.with_suffix(".lock")):
            if not (marker := directory.with_suffix(".built")).exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                marker.touch()
        return directory

    return get_template


@pytest.fixture(scope="session")
def get_workspace_template(get_template):
    """A function that returns a template with a `workspace` that `populate(workspace)` fills."""
    from erdesk import Workspace

    def build_workspace(populate, directory):
        with Workspace(directory / "workspace") as workspace:
            populate(workspace)

    return lambda name, populate: get_template(name, partial(build_workspace, populate))


@pytest.fixture
def open_template(get_workspace_template, tmp_path, request):
    """A function that copies a template to `tmp_path`, and then opens the `workspace` fixture."""

    def open_template(name, populate):
        assert not (tmp_path / "workspace").exists(), "the workspace fixture is already open"
        shutil.copytree(get_workspace_template(name, populate), tmp_path, dirs_exist_ok=True)
        return request.getfixturevalue("workspace")

    return open_template


@pytest.fixture(scope="session")
def copy_sample_workspace(get_workspace_template):
    """A function that copies the closed, resolved workspace of a sample to a new directory."""
    from erdesk.sample_data import SAMPLES

    def copy_sample_workspace(name, directory):
        template = get_workspace_template(name, partial(_resolve_files, SAMPLES[name].files))
        return shutil.copytree(template / "workspace", directory)

    return copy_sample_workspace


@pytest.fixture(scope="session")
def customers_excerpt(get_template, get_workspace_template):
    """A third of the customers sample's households, for tests that resolve it again."""
    from erdesk.sample_data import SAMPLES

    sample = SAMPLES["customers"]
    source_directory = get_template("excerpt-files", partial(_write_excerpt, sample))
    files = [source_directory / path.name for path in sample.files]

    def copy_workspace(directory):
        template = get_workspace_template("excerpt", partial(_resolve_files, files))
        return shutil.copytree(template / "workspace", directory)

    return SimpleNamespace(
        files=files,
        answer_key=source_directory / sample.answer_key.name,
        copy_workspace=copy_workspace,
    )


def _resolve_files(paths, workspace):
    workspace.load(*paths)
    workspace.resolve()


def _write_excerpt(sample, directory):
    with sample.answer_key.open(encoding="utf-8", newline="") as file:
        household_by_id = {row["id"]: int(row["household"]) for row in csv.DictReader(file)}
    households = {household_by_id[record_id] for record_id in _EXCERPT_REQUIRED_IDS}
    households.update(range(0, max(household_by_id.values()) + 1, _EXCERPT_HOUSEHOLD_STEP))
    for path in *sample.files, sample.answer_key:
        header, *lines = path.read_text("utf-8").splitlines(keepends=True)
        lines = [line for line in lines if household_by_id[line.split(",")[0]] in households]
        (directory / path.name).write_text("".join([header, *lines]), "utf-8")
