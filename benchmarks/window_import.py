"""Imports FILES through the real window, and prints the CPU seconds until their summary is shown.

python benchmarks/window_import.py WORKSPACE FILES...
"""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QSettings
from window import process_events, wait_until

from erdesk.ui.application import create_application
from erdesk.ui.framework.session import Session
from erdesk.ui.importer.page import ImportPage
from erdesk.ui.shell.window import MainWindow


def main() -> None:
    directory, *paths = map(Path, sys.argv[1:])
    create_application()
    session = Session(QSettings(f"{directory}.ini", QSettings.Format.IniFormat))
    window = MainWindow(session, directory.parent)
    window.show()
    wait_until(lambda: session.is_idle)
    start = time.process_time()
    session.show_page("import", paths)
    page = window.findChild(ImportPage)
    page._set_target_directory(directory)
    page.load_files()
    while not (session.is_resolved and session.is_idle):
        process_events(50)
    print(time.process_time() - start)
    window.close()


if __name__ == "__main__":
    main()
