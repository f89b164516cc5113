"""Times the first visit to each page of the real window, and the Entities page's filters.

    python benchmarks/pages.py WORKSPACE

The workspace must be resolved. Without a display, set QT_QPA_PLATFORM=offscreen. "Stall" is the
longest time for which the window could not process events.
"""

from functools import partial

from quality_page import run_measurement, time_action
from window import process_events

from erdesk.ui.shell.page_stack import NAVIGATION_PAGES
from erdesk.ui.shell.window import MainWindow

READING_PAUSE_MS = 1500


def measure_entity_filters(window: MainWindow) -> None:
    page = window.page_stack.get_current_page()
    actions = {
        "filter by source": partial(
            page.source_combo.setCurrentIndex, page.source_combo.count() - 1
        ),
        "filter by type": partial(page.type_combo.setCurrentIndex, page.type_combo.count() - 1),
        "search": lambda: (
            page.search_box.setText("mar"),
            page.search_box.search_requested.emit("mar"),
        ),
        "select all": page.table.selectAll,
        "next view": page.show_next_view,
    }
    for name, action in actions.items():
        time_action(window, f"Entities: {name}", action, lambda: True)


def measure_pages(window: MainWindow) -> None:
    session = window.session
    process_events(READING_PAUSE_MS)
    for name, spec in NAVIGATION_PAGES.items():
        if window.page_stack.is_available(name):
            time_action(window, spec.title, partial(session.show_page, name), lambda: True)
            if name == "entities" and not session.is_standardising:
                measure_entity_filters(window)


if __name__ == "__main__":
    run_measurement(__doc__, measure_pages)
