"""Fixtures for `wide.py`: generated files in every format, and workspaces built from them."""

import csv
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from accuracy import export_review_queue, read_csv_rows, write_verdict_sheet
from erdesk.sample_data import GROUND_TRUTH_FILENAME
from generate import generate_dataset
from source_formats import FORMATS
from stub_model import build_stub_client

from erdesk import Workspace
from erdesk.common.labels import format_record_label
from erdesk.outputs.writers.table import write_table
from erdesk.review.pack import open_pack
from erdesk.review.views import Verdict
from erdesk.sources.readers import read_table

CASE_COUNT = 200
ENTITY_COUNT = 100


@dataclass(frozen=True)
class ExampleArguments:
    """Values from the resolved workspace to pass to commands."""

    case_ids: list[str]
    record_labels: list[str]
    entity_id: str
    search_text: str
    entity_ids: list[str]
    golden_column: str
    pattern_name: str
    survivor_label: str


class Fixtures:
    """Builds each fixture on first use, outside the timed sections, unless `directory` has it."""

    def __init__(
        self, preset: str, record_count: int, directory: Path, skew: str | None = None
    ) -> None:
        self.preset, self.record_count, self.directory = preset, record_count, directory
        self.ground_truth_path = directory / "set" / GROUND_TRUTH_FILENAME
        self.output_directory = directory / "out"
        if not (directory / "set" / "about.json").exists():  # It is written last.
            generate_dataset(preset, record_count, directory / "set", skew=skew)
        self.sources = sorted({*(directory / "set").glob("*.csv")} - {self.ground_truth_path})

    def get_source_files(self, file_format: str) -> list[Path]:
        suffix, write_file = FORMATS[file_format]
        directory = self.directory / file_format
        paths = [directory / (source.stem + suffix) for source in self.sources]
        if not directory.exists():
            directory.mkdir()
            for source, path in zip(self.sources, paths, strict=True):
                write_file(path, read_table(source).cells)
        return paths

    @cached_property
    def text_column(self) -> str:
        """The third column of the first source, which is a name or a title in every preset."""
        with self.sources[0].open(encoding="utf-8-sig", newline="") as file:
            return next(csv.reader(file))[2]

    def _build_workspace(
        self, name: str, original: Path | None, prepare: Callable[[Workspace], object]
    ) -> Path:
        """Return the workspace `name`: a copy of `original` after `prepare`."""
        if not (directory := self.directory / name).exists():
            with Workspace(self.copy_workspace(original, "staged")) as workspace:
                prepare(workspace)
            workspace.directory.rename(directory)
        return directory

    def _build_resolved_workspace(self, name: str, sources: list[Path], preset: str) -> Path:
        def resolve_sources(workspace: Workspace) -> None:
            workspace.load(*sources, preset=preset, key="id")
            workspace.resolve()

        return self._build_workspace(name, None, resolve_sources)

    @cached_property
    def resolved_directory(self) -> Path:
        return self._build_resolved_workspace("resolved", self.sources, self.preset)

    @cached_property
    def reviewed_directory(self) -> Path:
        """A copy of the resolved workspace, after imported verdicts and a second run."""

        def apply_sheet(workspace: Workspace) -> None:
            workspace.decisions.import_verdicts(self.sheet_path)
            workspace.resolve()

        return self._build_workspace("reviewed", self.resolved_directory, apply_sheet)

    @cached_property
    def undone_directory(self) -> Path:
        return self._build_workspace(
            "undone", self.reviewed_directory, lambda workspace: workspace.decisions.undo("last")
        )

    @cached_property
    def adjudicated_directory(self) -> Path:
        def request_opinions(workspace: Workspace) -> None:
            workspace.review.opinions.adjudicate(build_stub_client(), limit=CASE_COUNT)

        return self._build_workspace("adjudicated", self.resolved_directory, request_opinions)

    @cached_property
    def erased_directory(self) -> Path:
        entity_ids = self.examples.entity_ids
        return self._build_workspace(
            "erased", self.resolved_directory, lambda workspace: workspace.erase(*entity_ids)
        )

    @cached_property
    def business_directory(self) -> Path:
        """A workspace with a tenth as many businesses as there are records."""
        directory = self.directory / "businesses"
        return Fixtures("businesses", self.record_count // 10, directory).resolved_directory

    @cached_property
    def employed_directory(self) -> Path:
        """A workspace of the first source, whose people work at the `business_directory`'s."""
        if not (path := self.directory / "employees.parquet").exists():
            with Workspace(self.business_directory) as workspace:
                names = workspace.resolver.result.frame.get_column("company").values
            table = read_table(self.sources[0]).cells
            write_table(
                path,
                table.append_column("employer", names.take(np.arange(len(table)) % len(names))),
            )
        return self._build_resolved_workspace("employed", [path], self.preset)

    @cached_property
    def examples(self) -> ExampleArguments:
        with Workspace(self.resolved_directory) as workspace:
            case_ids = workspace.review.list_case_ids()[:CASE_COUNT].to_pylist()
            left_record, right_record, *_ = workspace.review.case(case_ids[0]).records
            entity_ids = workspace.history.read_members()["entity_id"].unique()
            patterns = workspace.review.list_patterns()
            merge_plan, source = workspace.outputs.merge_plan, self.sources[0].stem
            [group] = merge_plan.list_groups(source).read_page(limit=1)
            return ExampleArguments(
                case_ids,
                [format_record_label(record.ref) for record in (left_record, right_record)],
                left_record.entity_id,
                left_record.title,
                entity_ids[:ENTITY_COUNT].to_pylist(),
                workspace.outputs.entities.entity(left_record.entity_id).values[0].column,
                next(pattern.name for pattern in patterns if pattern.allows_rule),
                format_record_label(merge_plan.get_group(source, group.entity_id).records[-1].ref),
            )

    @cached_property
    def sheet_path(self) -> Path:
        """The first cases of review.csv, with verdicts from the ground truth."""
        true_entities = {row["id"]: row["entity"] for row in read_csv_rows(self.ground_truth_path)}
        path = self.directory / "answers.csv"
        with Workspace(self.resolved_directory) as workspace:
            write_verdict_sheet(
                export_review_queue(workspace, self.directory / "queue")[:CASE_COUNT],
                true_entities,
                path,
            )
        return path

    @cached_property
    def pack_path(self) -> Path:
        """A review pack with a split verdict on every case."""
        case_ids, path = self.examples.case_ids, self.directory / "answered.erpack"
        with Workspace(self.resolved_directory) as workspace:
            workspace.decisions.export_pack(path, case_ids)
        backend = open_pack(path)
        for case_id in case_ids:
            backend.record_verdict(
                Verdict("split", backend.case(case_id).parts(), case_id), supersede=True
            )
        return path

    def copy_workspace(self, workspace: Path | None, name: str = "copy") -> Path:
        """Return a fresh copy of `workspace`, or an unused path if it is None."""
        for directory in self.directory / name, self.output_directory:
            if directory.exists():
                shutil.rmtree(directory)
        self.output_directory.mkdir()
        return (
            shutil.copytree(workspace, self.directory / name)
            if workspace
            else self.directory / name
        )
