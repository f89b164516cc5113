"""The documentation's examples run and its links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from erdesk.sample_data import SAMPLES

from erdesk.cli.main import build_parser
from erdesk.cli.overview import COMMANDS_BY_HEADING

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read_text(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if CODE_BLOCK_PATTERN.search(read_text(page))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch, run_cli, customers_excerpt):
    monkeypatch.chdir(tmp_path)
    customers_excerpt.copy_workspace(tmp_path / "customers")
    for file in *customers_excerpt.files, *SAMPLES["vendors"].files:
        shutil.copy(file, tmp_path)
    for language, code in CODE_BLOCK_PATTERN.findall(read_text(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), {})
            continue
        commands = re.findall(r"^\$ erdesk (.*)", code.replace("\\\n", " "), re.MULTILINE)
        assert commands
        for command in commands:
            run_cli(*shlex.split(command, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", read_text(page)):
        target_path = page.parent / target if target else page
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_text(target_path), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_command_is_documented():
    documented_commands = set(
        re.findall(r"`([a-z-]+)[ `]", read_text(ROOT / "docs" / "commands.md"))
    )
    assert set(build_parser()[1]) <= documented_commands


def test_help_lists_every_command_once():
    listed_commands = " ".join(COMMANDS_BY_HEADING.values()).split()
    assert sorted(listed_commands) == sorted(build_parser()[1])


def test_ci_ends_with_the_test_command_of_the_readme():
    assert read_text(ROOT / ".ci" / "run").splitlines()[-1] in read_text(ROOT / "README.md")
