import itertools
from functools import partial

import pytest

from tests.support.source_files import write_source_file


class OutputHarness:
    """A workspace with helpers that load CSV text and read exports.

    The first letter of a record key labels its entity: a1 and a2 belong to entity "a".
    """

    def __init__(self, workspace, write, read, directory):
        self.workspace = workspace
        self.outputs = workspace.outputs
        self.write = write
        self.read = read
        self.output_directory = directory

    def load_entities(self, preset="people", **files):
        """Load `files`, and force the entities that the keys imply, regardless of the matcher."""
        self.load_and_resolve(preset, **files)
        if len(parts := self._group_refs_by_letter()) > 1:
            self.workspace.decisions.decide("split", parts, supersede=True)
        elif len(parts[0]) > 1:
            self.workspace.decisions.decide("keep", parts, supersede=True)
        return self

    def load_and_resolve(self, preset="people", **files):
        """Load and resolve, leaving the entities to the matcher."""
        paths = [self.write(f"in/{name}.csv", text) for name, text in files.items()]
        self.workspace.load(*paths, preset=preset, key="id")
        self.workspace.resolve()
        return self

    def get_refs(self):
        record_set = self.workspace.resolver.result.record_set
        return {
            record.key: record.ref
            for record in record_set.read_records(range(record_set.record_count))
        }

    def _group_refs_by_letter(self):
        grouped = itertools.groupby(sorted(self.get_refs().items()), lambda item: item[0][0])
        return [[ref for _, ref in items] for _, items in grouped]

    def export_rows(self, name, **options):
        kinds_by_prefix = {"audience": "audience", "employer": "employers"}
        only = kinds_by_prefix.get(name[:8], name.partition("/")[0])
        self.report = self.workspace.export(self.output_directory, only=only, **options)
        return self.read(self.output_directory / f"{name}.csv")

    def get_ids(self):
        return {row["record_key"]: row["entity_id"] for row in self.export_rows("lookup")}

    def get_letters(self):
        return {entity_id: key[0] for key, entity_id in self.get_ids().items()}

    def export_cleaned(self):
        letters = self.get_letters()
        return {letters[row["entity_id"]]: row for row in self.export_rows("cleaned")}

    def export_audience(self, name="audience"):
        letters = self.get_letters()
        return "".join(sorted(letters[row["entity_id"]] for row in self.export_rows(name)))

    def export_groups(self, projection):
        """Return each group of two or more entities as a string of entity letters."""
        letters = self.get_letters()
        groups = {}
        for row in self.export_rows("projections"):
            if row["projection"] == projection:
                groups.setdefault(row["group_id"], []).append(letters[row["entity_id"]])
        return sorted("".join(sorted(group)) for group in groups.values() if len(group) > 1)


@pytest.fixture
def harness(workspace, write_source, read_export, tmp_path):
    return OutputHarness(workspace, write_source, read_export, tmp_path / "out")


@pytest.fixture
def open_harness_template(open_template, request):
    """A function that returns `harness` on a copy of the workspace that `populate` fills once."""

    def open_harness_template(name, populate):
        def populate_workspace(workspace):
            write = partial(write_source_file, workspace.directory.parent)
            populate(OutputHarness(workspace, write, read=None, directory=None))

        open_template(name, populate_workspace)
        return request.getfixturevalue("harness")

    return open_harness_template
