"""Builds a complete workspace without the erased records, and commits it in place of the old."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from erdesk.common.array_types import IntArray
from erdesk.common.parallel import call_concurrently
from erdesk.erasure.auxiliary_rewrite import (
    rewrite_business_index,
    rewrite_case_marks,
    rewrite_copy_log,
    rewrite_opinions,
)
from erdesk.erasure.contact_holds import find_withheld_refs, iter_contact_holds
from erdesk.erasure.context import ErasureContext
from erdesk.erasure.history_rewrite import rewrite_history
from erdesk.erasure.ledger_rewrite import rewrite_ledger
from erdesk.erasure.plan import ErasurePlan, build_plan
from erdesk.erasure.recipe_rewrite import rewrite_recipes
from erdesk.erasure.source_rewrite import rewrite_sources
from erdesk.erasure.subjects import SubjectSearch
from erdesk.errors import WorkspaceError
from erdesk.job import Job
from erdesk.ledger import LedgerEntry
from erdesk.services import Services
from erdesk.storage.layout import LOAD_FILE_PATTERN, STORED_PATTERNS
from erdesk.storage.replacement import (
    commit_replacement,
    discard_replacement,
    get_staging_directory,
)
from erdesk.storage.store import Store

# No file reaches the new workspace unless one of these functions writes it. A pattern that
# lacks one makes every erasure fail before it changes anything.
_REWRITER_BY_PATTERN: dict[str, Callable[[ErasureContext], None]] = {
    "recipe.toml": rewrite_recipes,
    "recipe.unreadable*.toml": rewrite_recipes,
    "ledger.sqlite": rewrite_ledger,
    "opinions.jsonl": rewrite_opinions,
    "sources/catalog.json": rewrite_sources,
    LOAD_FILE_PATTERN: rewrite_sources,
    "history/history.sqlite": rewrite_history,
    "history/moves-*.arrow": rewrite_history,
    "history/homes-*.arrow": rewrite_history,
    "history/previous_cases.arrow": rewrite_case_marks,
    "history/sent_cases.arrow": rewrite_case_marks,
    "history/audiences.json": rewrite_history,
    "history/copies.json": rewrite_copy_log,
    "linked/businesses.parquet": rewrite_business_index,
}


def commit_erasure(
    services: Services, search: SubjectSearch, entry_by_subject: dict[str, LedgerEntry], job: Job
) -> tuple[ErasurePlan, int]:
    """Stage and commit the erasure, which takes effect when the workspace is next opened.

    Return its plan, and the number of entities that it holds back from audiences. An error changes
    nothing.
    """
    directory, state = services.store.directory, _get_state(services)
    try:
        with closing(Store(get_staging_directory(directory))) as staged_store:
            context = ErasureContext(services, staged_store, search, entry_by_subject, job)
            rewriters = dict.fromkeys(_REWRITER_BY_PATTERN[name] for name in STORED_PATTERNS)
            for index, rewrite_files in enumerate(rewriters):
                job.report_progress("Removing their data", index / len(rewriters))
                rewrite_files(context)
        plan, held_count = _build_staged_cache(context)
        job.raise_if_cancelled()
        with services.ledger.lock:
            if _get_state(services) != state:
                raise WorkspaceError("The workspace changed during the erasure. Erase again.")
            commit_replacement(directory)
            services.close()
        services.release_results()
    except OSError as error:
        raise WorkspaceError(
            f"The erasure could not be written to {directory} ({error.strerror or error}). "
            "It needs free space for a second copy of the workspace."
        ) from error
    finally:
        discard_replacement(directory)
    return plan, held_count


def _build_staged_cache(context: ErasureContext) -> tuple[ErasurePlan, int]:
    """Open the staged workspace, which proves it valid, and add its contact holds.

    Return the plan and the number of held entities. A second thread reads the old workspace.
    """
    services = context.services
    with ExitStack() as stack:

        def open_staged() -> Services:
            staged = Services(context.staged_store.directory, create=False, job=context.job)
            return stack.enter_context(closing(staged))

        staged, withheld_refs = call_concurrently(
            open_staged, lambda: find_withheld_refs(services, context.refs)
        )
        staged.ledger.reviewer = services.ledger.reviewer
        return call_concurrently(
            lambda: build_plan(context.search, services),
            lambda: _add_contact_holds(staged, withheld_refs),
        )


def _add_contact_holds(staged: Services, withheld_refs: dict[str, IntArray]) -> int:
    """Append the holds to the ledger of `staged`, and return the number of their entities."""
    if holds := list(iter_contact_holds(staged, withheld_refs)):
        staged.ledger.append_entries(holds)
        staged.resolver.apply_pending_decisions()
    return len({hold.refs[0] for hold in holds})


def _get_state(services: Services) -> object:
    return (
        services.ledger.get_position(),
        services.catalog.revision,
        services.history.get_next_step_number(),
        services.recipe_file.read(),
    )
