"""The state that pages share: the open workspace, background tasks and navigation."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from erdesk.errors import ErdeskError, WorkspaceError
from erdesk.job import Job
from erdesk.ui.framework.tasks import ErrorCallback, Task, TaskPool
lazy from erdesk.history import Run
lazy from erdesk.ledger.entries import get_default_reviewer
lazy from erdesk.review.pack.backend import PackBackend
lazy from erdesk.standardising.stored_table import is_standardising_workspace
lazy from erdesk.workspace import Workspace

_MAX_RECENT_WORKSPACES = 8
_OPEN_WORKSPACE_KEY = object()
_READER_THREAD_COUNT = 2


class Session(QObject):
    """Owns the open workspace or review pack, and the thread pools that access it.

    `workspace_changed` is emitted after every write. `workspace_opened` is emitted when the
    workspace is replaced, also by None.
    """

    workspace_closing = Signal()
    workspace_opened = Signal()
    workspace_changed = Signal()
    write_started = Signal()
    navigation_requested = Signal(str, object)
    message_posted = Signal(str, object)
    error_raised = Signal(object)

    def __init__(self, settings: QSettings) -> None:
        super().__init__()
        self.settings = settings
        self.pack: PackBackend | None = None
        self.writer_pool = TaskPool("writer", thread_count=1)
        self.reader_pool = TaskPool("reader", thread_count=_READER_THREAD_COUNT)
        self.is_standardising = False
        """Whether the workspace holds the variants of one column instead of records."""
        self._workspace: Workspace | None = None
        self.writer_pool.task_failed.connect(self.error_raised)
        self.reader_pool.task_failed.connect(self.error_raised)
        self.writer_pool.task_finished.connect(self.workspace_changed)

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise WorkspaceError("No workspace is open.")
        return self._workspace

    @property
    def has_workspace(self) -> bool:
        return self._workspace is not None

    @property
    def is_resolved(self) -> bool:
        return self.has_workspace and self.workspace.resolver.is_resolved

    @property
    def has_master(self) -> bool:
        """Whether the current result matches a list against a master."""
        return self.is_resolved and bool(self.workspace.resolver.result.frame.master_count)

    @property
    def running_task_titles(self) -> list[str]:
        """The titles of the queued writes that show progress, in submission order."""
        return [task.title for task in self.writer_pool.tasks if task.title]

    @property
    def is_idle(self) -> bool:
        return not (self.writer_pool.tasks or self.reader_pool.tasks)

    def submit_read[T](
        self,
        function: Callable[[], T],
        on_success: Callable[[T], object],
        *,
        on_error: ErrorCallback = None,
        key: Hashable = None,
    ) -> None:
        """Run `function` on a reader thread. Of reads with one `key`, only the last calls back."""

        def run_cancellable(job: Job) -> T:
            with job.set_as_current():
                return function()

        self.reader_pool.submit(Task(run_cancellable, on_success, on_error, key=key))

    def submit_write[T](
        self,
        title: str,
        function: Callable[[Job], T],
        on_success: Callable[[T], object] | None = None,
        *,
        on_error: ErrorCallback = None,
        key: Hashable = None,
    ) -> None:
        """Queue `function` on the writer thread. A `title` makes it visible and cancellable."""
        self.writer_pool.submit(Task(function, on_success, on_error, title, key))
        self.write_started.emit()

    def apply_pending_decisions(self) -> None:
        """Apply decisions that were recorded with `apply=False`."""
        self.submit_write("", self.workspace.apply_pending_decisions)

    def resolve(
        self, callback: Callable[[], object] | None = None, *, refit: bool | None = None
    ) -> None:
        """Resolve in the background, then show the run's summary and call `callback`."""
        workspace = self.workspace

        def on_resolved(run: Run) -> None:
            report = workspace.resolver.learning_report
            summaries = [run.summary(), report.format_summary()] if report else [run.summary()]
            self.notify(" ".join([*summaries, *workspace.resolver.notes]))
            if callback:
                callback()

        self.submit_write(
            "Resolving", lambda job: workspace.resolve(refit=refit, job=job), on_resolved
        )

    def open_workspace(
        self, directory: Path, callback: Callable[[], object] | None = None, *, create: bool = False
    ) -> None:
        """Open `directory` in the background, then call `callback` or show the home page."""

        def create_workspace(job: Job) -> Workspace:
            return Workspace(directory, create=create, job=job)

        def on_opened(workspace: Workspace) -> None:
            if workspace is not self._workspace:
                self.set_workspace(workspace)
            (callback or self.show_home)()

        if opening_task := next(
            (task for task in self.writer_pool.tasks if task.key is _OPEN_WORKSPACE_KEY), None
        ):
            self.notify(
                f"{opening_task.title}. Wait for that, or cancel it, before opening another."
            )
        elif self.has_workspace and self.workspace.directory.resolve() == directory.resolve():
            on_opened(self.workspace)
        else:
            self.submit_write(
                f"Opening {directory.name}", create_workspace, on_opened, key=_OPEN_WORKSPACE_KEY
            )

    def reopen_workspace[T](
        self, title: str, function: Callable[[Workspace, Job], T], on_success: Callable[[T], object]
    ) -> None:
        """Close the workspace, run `function` on it with no page attached, and open it again."""
        directory, reviewer = self.workspace.directory, self.workspace.ledger.reviewer

        def run_detached(job: Job) -> T:
            with Workspace(directory, create=False) as workspace:
                workspace.ledger.reviewer = reviewer
                return function(workspace, job)

        def report_error(error: ErdeskError) -> None:
            self.open_workspace(directory)
            self.error_raised.emit(error)

        def detach_pages(_: None) -> None:
            self.set_workspace(None)
            self.show_home()
            self.submit_write(
                title,
                run_detached,
                lambda result: self.open_workspace(directory, lambda: on_success(result)),
                on_error=report_error,
                key=_OPEN_WORKSPACE_KEY,
            )

        # Closing abandons the queued writes, so it waits behind them.
        self.submit_write("", lambda _: None, detach_pages)

    def set_workspace(self, workspace: Workspace | None, pack: PackBackend | None = None) -> None:
        """Take ownership of `workspace` or `pack`, and close the previous workspace."""
        self.workspace_closing.emit()
        pending_reads = self.reader_pool.abandon_tasks()
        self.writer_pool.abandon_tasks()
        if previous_workspace := self._workspace:
            self.writer_pool.submit(
                Task(
                    lambda _: _close_after_reads(previous_workspace, pending_reads), essential=True
                )
            )
        self._workspace, self.pack = workspace, pack
        self.is_standardising = workspace is not None and is_standardising_workspace(
            workspace.directory
        )
        self.set_reviewer(self.get_reviewer())
        if workspace:
            directory = workspace.directory.resolve()
            recent_directories = [
                directory,
                *(path for path in self.list_recent_workspaces() if path != directory),
            ]
            self.settings.setValue(
                "recent", [str(path) for path in recent_directories[:_MAX_RECENT_WORKSPACES]]
            )
        self.workspace_opened.emit()
        if workspace and workspace.resolver.notes:
            self.notify(" ".join(workspace.resolver.notes))

    def close(self) -> None:
        """Stop all work, wait for it, and release the workspace."""
        self.workspace_closing.emit()
        self.blockSignals(True)
        for pool in self.writer_pool, self.reader_pool:
            pool.abandon_tasks()
            pool.close()
        if self._workspace:
            self._workspace.close()
            self._workspace, self.is_standardising = None, False

    def list_recent_workspaces(self) -> list[Path]:
        """Return the recently opened workspace directories that still exist, newest first."""
        names = self.settings.value("recent", [], list)
        assert isinstance(names, list)
        return [Path(name) for name in names if Path(name).is_dir()]

    def get_reviewer(self) -> str:
        return str(self.settings.value("reviewer", ""))

    def set_reviewer(self, name: str) -> None:
        """Set the reviewer `name` for new decisions. If it is empty, the account name is used."""
        self.settings.setValue("reviewer", name)
        if decision_log := self._workspace.ledger if self._workspace else self.pack:
            decision_log.reviewer = name or get_default_reviewer()

    def notify(self, text: str, action: tuple[str, Callable[[], object]] | None = None) -> None:
        """Show `text` as a toast. `action` is the label and callback of an optional button."""
        self.message_posted.emit(text, action)

    def show_page(self, name: str, target: object = None) -> None:
        self.navigation_requested.emit(name, target)

    def show_home(self) -> None:
        """Show the matches, or the summary of a run with no decision yet, or else the review."""
        if self.has_master:
            self.show_page("matches")
        elif self.is_resolved:
            result = self.workspace.resolver.result
            is_started = result.ledger_position > result.run.ledger_position
            self.show_page("review" if is_started else "summary")
        elif self.pack:
            self.show_page("review")
        else:
            self.show_page("sources" if self.has_workspace else "welcome")

    def show_entity(self, entity_id: str) -> None:
        self.show_page("entities", entity_id)

    def show_case(self, case_id: str) -> None:
        self.show_page("review", case_id)

    def show_records(self, refs: Sequence[int]) -> None:
        self.show_page("review", tuple(refs))

    def add_files(self, paths: Sequence[Path]) -> None:
        self.show_page("import", list(paths))


def _close_after_reads(workspace: Workspace, pending_reads: list[Future[None]]) -> None:
    wait(pending_reads)
    workspace.close()
