"""The background task that loads files and then resolves the workspace."""

from collections.abc import Callable, Sequence
from pathlib import Path

from erdesk.common.formatting import format_count
from erdesk.job import Job
from erdesk.recipe.model import Recipe
from erdesk.sources import LoadReport, SourceFile, guard_first_load
from erdesk.sources.ingestion.planner import TableCache
from erdesk.ui.framework.session import Session
from erdesk.workspace import Workspace

LOAD_TASK_TITLE = "Loading"


def load_and_resolve(
    session: Session,
    files: Sequence[SourceFile],
    recipe: Recipe | None,
    directory: Path | None,
    table_cache: TableCache | None = None,
) -> None:
    """Load `files` into a new workspace in `directory`, or the open one if None, then resolve."""
    open_workspace = None if directory else session.workspace

    def load_into(workspace: Workspace, job: Job) -> LoadReport:
        return workspace.sources.load(files, recipe=recipe, job=job, table_cache=table_cache)

    def load_files(job: Job) -> tuple[Workspace, LoadReport]:
        if open_workspace:
            return open_workspace, load_into(open_workspace, job)
        assert directory
        return _load_into_new_workspace(directory, load_into, job)

    def on_success(result: tuple[Workspace, LoadReport]) -> None:
        workspace, report = result
        if workspace is not open_workspace:
            session.set_workspace(workspace)
        is_first_run = not session.is_resolved
        session.show_page("sources")
        session.resolve(lambda: _show_result(session, report, is_first_run))

    session.submit_write(LOAD_TASK_TITLE, load_files, on_success)


def _load_into_new_workspace(
    directory: Path, load_into: Callable[[Workspace, Job], LoadReport], job: Job
) -> tuple[Workspace, LoadReport]:
    with guard_first_load(directory):
        workspace = Workspace(directory, job=job)
        try:
            return workspace, load_into(workspace, job)
        except BaseException:
            workspace.close()
            raise


def _show_result(session: Session, report: LoadReport, is_first_run: bool) -> None:
    """Show the summary, unless a later load changed nothing or has notes on the Sources page."""
    if not is_first_run and (report.notes or not report.loads):
        if not report.loads:
            session.notify(" ".join(report.notes))
        return
    session.show_page("matches" if session.has_master else "summary")
    if report.notes and (run := session.workspace.history.get_last_run()):
        message = f"{run.summary()} Loading left {format_count(len(report.notes), 'note')}."
        session.notify(message, ("Read", lambda: session.show_page("sources")))
