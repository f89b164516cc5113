"""Tracks the order of the cases and the current case, and prefetches the next ones."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from PySide6.QtCore import QObject, QTimer, Signal

from erdesk.errors import DecisionError, ErdeskError
from erdesk.review.views import CaseFilter, CaseView, ReviewBackend, ReviewOverview, VerdictKind
from erdesk.ui.framework.session import Session

# Background work delays painting, so prefetching starts after the current case is drawn.
_PREFETCH_DELAY_MS = 5
_PREFETCH_COUNT = 3
_PRELOADED_VIEW_COUNT = 2
_MAX_CACHED_VIEWS = 24


class QueueController(QObject):
    """The filtered case ids, and the position of the current case among them.

    A decided case stays in `case_ids`, and in `pending_verdicts`, until its verdict is applied.
    `current_case_changed` carries the CaseView, or None while it is loading or if there is no case.

    A learning step never replaces the current case. The case is retained in `case_ids`, with the
    view that is on screen, until the user leaves it. `retired_ids` has it if it no longer exists.
    """

    queue_loaded = Signal()
    current_case_changed = Signal(object)
    case_updated = Signal(object)
    view_loaded = Signal()
    case_superseded = Signal(str)
    rows_invalidated = Signal()

    def __init__(self, parent: QObject, session: Session, backend: ReviewBackend) -> None:
        super().__init__(parent)
        self._session, self._backend = session, backend
        self._decisions = session.workspace.decisions if session.has_workspace else None
        self.case_filter = CaseFilter()
        self.case_ids = pa.array([], pa.string())
        self.overview: ReviewOverview | None = None
        self.current_case_id = ""
        self.pending_verdicts: dict[str, VerdictKind] = {}
        self.skipped_ids: set[str] = set()
        self.retired_ids: set[str] = set()
        self.unapplied_count = 0
        self._is_learning = False
        self._retained_id = ""
        self._is_view_frozen = False
        self._applied_ids: set[str] = set()
        self._view_cache: dict[str, CaseView] = {}
        # Cases whose view is up to date, or is being read.
        self._up_to_date_ids: set[str] = set()
        self._position = 0
        self._is_change_from_verdict = False
        self._prefetch_timer = QTimer(self, singleShot=True, interval=_PREFETCH_DELAY_MS)
        self._prefetch_timer.timeout.connect(self._prefetch_cases)

    def get_case_id(self, position: int) -> str:
        return self.case_ids[position].as_py()

    def find_position(self, case_id: str) -> int:
        return self.case_ids.index(case_id).as_py()

    @property
    def is_filtered(self) -> bool:
        return self.case_filter != CaseFilter(sort=self.case_filter.sort)

    def format_position(self) -> str:
        """Return text such as "12 of 73". Without a filter, decided cases count as the first."""
        if (position := self.find_position(self.current_case_id)) < 0:
            return ""
        decided_count = 0 if self.is_filtered or not self.overview else self.overview.decided_count
        return f"{decided_count + position + 1:,} of {decided_count + len(self.case_ids):,}"

    def set_filter(self, case_filter: CaseFilter) -> None:
        self.case_filter, self._position = case_filter, 0
        self.release_current_case()
        self.reload_queue(from_top=True)

    def begin_learning(self) -> None:
        self._is_learning = True

    def read_first_views(self) -> list[CaseView]:
        """Return the views of the first undecided cases. Call it on the writer thread."""
        case_ids = (case_id.as_py() for case_id in self._backend.list_case_ids(self.case_filter))
        next_ids = (
            case_id
            for case_id in case_ids
            if case_id != self.current_case_id and case_id not in self.pending_verdicts
        )
        return list(map(self._read_case, islice(next_ids, _PRELOADED_VIEW_COUNT)))

    def end_learning(self, new_views: Iterable[CaseView] = ()) -> None:
        """Retain the current case, and replace the other, outdated views with `new_views`."""
        self._is_learning = self._is_change_from_verdict = False
        view = self.get_current_view()
        self._view_cache = {new_view.case_id: new_view for new_view in new_views}
        if view:
            self._view_cache[self.current_case_id] = view
        self._retained_id, self._is_view_frozen = self.current_case_id, view is not None
        self.rows_invalidated.emit()

    def return_to_case(self, view: CaseView) -> None:
        """Go to `view` after an undo, and retain it in case a learning step has retired it."""
        self.go_to_case(view.case_id, view)
        self._retained_id = view.case_id

    def release_current_case(self) -> None:
        self._retained_id, self._is_view_frozen = "", False

    def get_current_view(self) -> CaseView | None:
        return self._view_cache.get(self.current_case_id)

    def _insert_retained_case(self) -> None:
        """List the retained case. After learning it comes first, ahead of the new questions."""
        case_id, self.retired_ids = self.current_case_id, set()
        if not (self.get_current_view() and (self._is_learning or case_id == self._retained_id)):
            return
        position = self.find_position(case_id)
        is_first = self._is_view_frozen and self.case_filter.sort == CaseFilter.sort
        if position < 0:
            self.retired_ids = {case_id}
        elif not is_first:
            return
        other_ids = self.case_ids.filter(pc.not_equal(self.case_ids, case_id))
        index = 0 if is_first else self._position
        self.case_ids = pa.concat_arrays(
            [other_ids[:index], pa.array([case_id], other_ids.type), other_ids[index:]]
        )

    def reload_queue(self, *, from_top: bool = False) -> None:
        """Read the case ids again. With `from_top`, go to the first case afterwards."""
        backend, case_filter = self._backend, self.case_filter
        if not (self._is_change_from_verdict or from_top):
            self._up_to_date_ids.clear()
        self._is_change_from_verdict = False
        applied_ids = set(self._applied_ids)
        was_idle = not self.unapplied_count

        def store_queue(queue: tuple[pa.Array, ReviewOverview]) -> None:
            self.case_ids, self.overview = queue
            for case_id in applied_ids & self._applied_ids:
                self.pending_verdicts.pop(case_id, None)
            self._applied_ids -= applied_ids
            if not from_top:
                self._insert_retained_case()
            self._restore_position(from_top, may_move=was_idle and not self.unapplied_count)
            self.queue_loaded.emit()

        self._session.submit_read(
            lambda: (backend.list_case_ids(case_filter), backend.get_overview()),
            store_queue,
            key=self,
        )

    def _restore_position(self, from_top: bool, *, may_move: bool) -> None:
        """Stay on the current case if it is still listed. If not and `may_move`, go to the next."""
        position = self.find_position(self.current_case_id)
        if position >= 0 and not from_top:
            self._position = position
            self._prefetch_cases()
        elif from_top or may_move or not self.current_case_id:
            if self.current_case_id in self._view_cache and not from_top:
                self.case_superseded.emit("The last change settled or reshaped that case.")
            self.go_to_case(next(self._iter_undecided_ids(self._position), ""))

    def _iter_undecided_ids(self, start: int) -> Iterator[str]:
        """Yield the ids of cases with no pending verdict, from `start` and wrapping around."""
        case_count = len(self.case_ids)
        case_ids = map(
            self.get_case_id, chain(range(start, case_count), range(min(start, case_count)))
        )
        return (case_id for case_id in case_ids if case_id not in self.pending_verdicts)

    def go_to_case(self, case_id: str, view: CaseView | None = None) -> None:
        if case_id != self.current_case_id:
            self.release_current_case()
        self.current_case_id = case_id
        if view:
            self._view_cache[case_id] = view
        if (position := self.find_position(case_id)) >= 0:
            self._position = position
        self.current_case_changed.emit(self._view_cache.get(case_id))
        if case_id and case_id not in self._view_cache and case_id not in self._up_to_date_ids:
            self._fetch_case(case_id)
        self._prefetch_timer.start()

    def go_to_next(self) -> None:
        self.go_to_case(next(self._iter_undecided_ids(self._position + 1), ""))

    def _find_next_unskipped_id(self) -> str:
        """Return the next case's id. Skipped ones come last, since learning reorders the queue."""
        case_ids = self._iter_undecided_ids(self._position + 1)
        next_id = next(case_ids, "")
        return next(
            (id_ for id_ in chain([next_id], case_ids) if id_ not in self.skipped_ids), next_id
        )

    def go_to_next_unskipped(self) -> None:
        self.go_to_case(self._find_next_unskipped_id())

    def get_next_view(self) -> CaseView | None:
        """Return the view of the case that a verdict would advance to, if it is loaded."""
        case_id = self._find_next_unskipped_id()
        return None if case_id == self.current_case_id else self._view_cache.get(case_id)

    def go_to_previous(self) -> None:
        previous_ids = map(
            self.get_case_id, reversed(range(min(self._position, len(self.case_ids))))
        )
        if case_id := next(
            (
                previous_id
                for previous_id in previous_ids
                if previous_id not in self.pending_verdicts
            ),
            "",
        ):
            self.go_to_case(case_id)

    def mark_decided(self, view: CaseView, kind: VerdictKind) -> None:
        self._view_cache.pop(view.case_id, None)
        self._up_to_date_ids.discard(view.case_id)
        if view.case_id:
            self.pending_verdicts[view.case_id] = kind
            self._applied_ids.discard(view.case_id)

    def mark_applied(self, view: CaseView) -> None:
        """Record that the verdict on `view` is applied, and invalidate cases on its entities."""
        entity_ids = {record.entity_id for record in view.records}
        self._up_to_date_ids = {
            case_id
            for case_id, cached_view in self._view_cache.items()
            if case_id in self._up_to_date_ids
            and entity_ids.isdisjoint(record.entity_id for record in cached_view.records)
        }
        self._applied_ids.add(view.case_id)
        self._is_change_from_verdict = True

    def _prefetch_cases(self) -> None:
        """Reload the current case if it is out of date, and load the next few."""
        if self.current_case_id and self.current_case_id not in self._up_to_date_ids:
            self._fetch_case(self.current_case_id)
        self._prefetch_next_case()

    def _prefetch_next_case(self) -> None:
        """Load one case at a time, since each busy thread takes a share of the GIL."""
        pending_keys = {task.key for task in self._session.reader_pool.tasks}
        case_ids = list(islice(self._iter_undecided_ids(self._position + 1), _PREFETCH_COUNT))
        if pending_keys.isdisjoint(
            (self, case_id) for case_id in [self.current_case_id, *case_ids]
        ):
            for case_id in case_ids:
                if case_id not in self._view_cache and case_id not in self._up_to_date_ids:
                    self._fetch_case(case_id)
                    break

    def _read_case(self, case_id: str) -> CaseView:
        """Return the view of `case_id`, and prepare its verdict. Call it on a worker thread."""
        view = self._backend.case(case_id)
        if self._decisions:
            self._decisions.prepare_verdict(record.ref for record in view.records)
        return view

    def _fetch_case(self, case_id: str) -> None:
        def on_loaded(view: CaseView) -> None:
            store_view(view)
            self._prefetch_next_case()

        def store_view(view: CaseView) -> None:
            is_frozen = self._is_learning or self._is_view_frozen
            if is_frozen and case_id == self.current_case_id and self.get_current_view():
                self._up_to_date_ids.discard(case_id)
                return
            previous_view = self._view_cache.pop(case_id, None)
            self._view_cache[case_id] = view
            if len(self._view_cache) > _MAX_CACHED_VIEWS:
                self._up_to_date_ids.discard(oldest_id := next(iter(self._view_cache)))
                del self._view_cache[oldest_id]
            if case_id == self.current_case_id and view != previous_view:
                signal = self.case_updated if previous_view else self.current_case_changed
                signal.emit(view)
            self.view_loaded.emit()

        def on_error(error: ErdeskError) -> None:
            """Ignore a case that no longer exists, which the next reload removes from the queue."""
            if not isinstance(error, DecisionError):
                self._session.error_raised.emit(error)
            self._prefetch_next_case()

        self._up_to_date_ids.add(case_id)
        self._session.submit_read(
            partial(self._read_case, case_id), on_loaded, on_error=on_error, key=(self, case_id)
        )
