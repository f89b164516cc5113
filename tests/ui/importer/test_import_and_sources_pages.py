"""The welcome page, the import page and the Sources page, tested through real widgets."""

import pytest
import xlsxwriter
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QLabel, QMenu

from erdesk.sources import SourceFile
from erdesk.ui.importer.page import ImportPage
from erdesk.ui.shell.welcome_page import WelcomePage
from erdesk.ui.sources.page import SourcesPage
from erdesk.ui.widgets import DataTable

SHOP = """
id,name,email,phone,batch
p1,Ann Lee,Ann@Example.com,(415) 555-0132,a
p2,Bo Chan,bo@example.net,,b
"""
CLUB = """
id;Full Name;E-mail
m1;Ann Lee;ann@example.com
m2;Cy Roe;cy@example.org
"""


@pytest.fixture
def open_import_page(session, show_widget, wait_until_idle):
    def open_import_page(*files):
        page = show_widget(ImportPage(session))
        page.navigate_to(files)
        wait_until_idle()
        return page

    return open_import_page


@pytest.fixture
def select_option(wait_until_idle):
    def select_option(combo, text):
        index = combo.findText(text)
        assert index >= 0, text
        combo.setCurrentIndex(index)
        combo.activated.emit(index)
        wait_until_idle()

    return select_option


@pytest.fixture
def click_button(qtbot, wait_until_idle):
    def click_button(parent, text):
        def find_buttons():
            buttons = parent.findChildren(QAbstractButton)
            return [
                button
                for button in buttons
                if button.accessibleName() == text and button.isVisible()
            ]

        qtbot.waitUntil(lambda: len(find_buttons()) == 1)
        qtbot.mouseClick(find_buttons()[0], Qt.MouseButton.LeftButton)
        wait_until_idle()

    return click_button


def get_table_rows(table):
    model = table.model()
    return [
        [model.index(row, index).data() for index in range(model.columnCount())]
        for row in range(model.rowCount())
    ]


def get_visible_text(widget):
    return " ".join(
        label.text() for label in widget.findChildren(QLabel) if label.isVisibleTo(widget)
    )


def get_source_row_counts(session):
    return {source.name: source.rows for source in session.workspace.sources.list()}


def test_welcome_page_opens_files_and_recent_workspaces(
    session, show_widget, click_button, choose_paths, write_source, workspace
):
    session.set_workspace(workspace)
    session.set_workspace(None)
    page = show_widget(WelcomePage(session))
    click_button(page, "Choose files…")
    choose_paths(path := write_source("shop.csv", SHOP))
    assert session.visits[-1] == ("import", [path])
    click_button(page, "workspace")
    assert session.workspace.directory == workspace.directory


def test_sample_opens_resolved_each_time(session, show_widget, click_button, tmp_path, monkeypatch):
    monkeypatch.setattr("erdesk.demo.user_data_path", lambda *_: tmp_path)
    page = show_widget(WelcomePage(session))
    for _ in range(2):
        click_button(page, "Three brands' customers")
        assert (len(get_source_row_counts(session)), session.visits[-1][0]) == (3, "summary")


def test_column_table_shows_raw_and_normalised_examples(open_import_page, write_source):
    rows = get_table_rows(open_import_page(write_source("shop.csv", SHOP)).file_panel.column_table)
    assert rows[0][:2] == ["id", "Record ID"]
    assert rows[2][:4] == ["email", "Email", "Identifying", "100%"]
    assert (rows[2][4][:15], rows[2][5][:15]) == ("Ann@Example.com", "ann@example.com")
    assert rows[3][3] == "50%"


def test_user_choices_are_applied_to_new_workspace(
    session, open_import_page, write_source, select_option, click_button, qtbot, wait_until_idle
):
    page = open_import_page(path := write_source("shop.csv", SHOP), write_source("club.csv", CLUB))
    table, settings = page.file_panel.column_table, page.file_panel.settings_panel
    table.selectRow(3)
    qtbot.keyClick(table, Qt.Key.Key_Space)
    menu = table.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "Not compared").trigger()
    menu.close()
    select_option(settings.groups_combo, "batch")
    select_option(settings.key_combo, "None: use the row's content")
    settings.duplicate_free_checkbox.click()
    wait_until_idle()
    settings.name_input.setFocus()
    qtbot.keyClicks(settings.name_input, " & co")
    click_button(page, "Load and resolve")

    assert session.workspace.directory == path.parent / "shop workspace"
    assert (get_source_row_counts(session), session.visits[-1][0]) == (
        {"club": 2, "shop & co": 2},
        "summary",
    )
    rules = session.workspace.recipe.read().sources["shop & co"]
    assert (list(rules.columns), rules.groups) == (["name", "email"], "batch")
    assert rules.duplicate_free
    assert [load.key_column for load in session.workspace.sources.list_loads()] == [None, "id"]


def test_overrides_change_the_preview(
    open_import_page, write_source, select_option, wait_until_idle
):
    page = open_import_page(write_source("shop.csv", "a,b\nname;city\nRené;Köln\n"))
    settings = page.file_panel.settings_panel
    select_option(settings.separator_combo, "Semicolon")
    select_option(settings.encoding_combo, "Western (Windows-1252)")
    settings.header_row_input.setValue(2)
    page.file_panel.view_switch.buttons["rows"].click()
    wait_until_idle()
    get_table_rows(page.file_panel.rows_table)
    wait_until_idle()
    assert get_table_rows(page.file_panel.rows_table) == [["RenÃ©", "KÃ¶ln"]]


def test_unreadable_file_blocks_loading_until_removed(open_import_page, write_source, click_button):
    page = open_import_page(write_source("empty.csv", ""), write_source("shop.csv", SHOP))
    assert "empty.csv is empty" in get_visible_text(page)
    assert not page.load_button.isEnabled()
    click_button(page, "Remove this file")
    assert page.tabs.tabText(0) == "shop.csv"
    assert page.load_button.isEnabled()


def test_a_load_that_fails_leaves_no_new_workspace(
    session, open_import_page, write_source, click_button
):
    page = open_import_page(path := write_source("shop.csv", SHOP))
    path.unlink()
    click_button(page, "Load and resolve")
    assert "There is no file" in str(session.errors.pop())
    assert not (path.parent / "shop workspace").exists()


def test_each_sheet_has_a_tab(session, open_import_page, tmp_path, click_button):
    rows = [["name", "email"], ["Ann Lee", "ann@example.com"]]
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        for sheet in map(workbook.add_worksheet, ("Jan", "Feb", "Mar")):
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    page = open_import_page(path)
    page.tabs.setCurrentIndex(1)
    assert page.tabs.tabText(1) == "book.xlsx [Feb]"
    click_button(page, "Remove this file")
    click_button(page, "Load and resolve")
    assert get_source_row_counts(session) == {"book": 1, "book - Mar": 1}


def test_file_with_same_name_replaces_source_only_on_request(
    session, workspace, open_import_page, write_source, select_option, click_button
):
    workspace.load(write_source("shop.csv", SHOP))
    session.set_workspace(workspace)
    other_keys = SHOP.replace("p1", "p8").replace("p2", "p9")
    page = open_import_page(
        write_source("may/shop.csv", other_keys + "p3,Di Pike,di@example.com,,c\n")
    )
    assert page.file_panel.settings_panel.name_input.text() == "shop 2"
    select_option(page.file_panel.settings_panel.action_combo, "Replace shop")
    click_button(page, "Load and resolve")
    assert get_source_row_counts(session) == {"shop": 3}


def test_saved_recipe_overrides_inferred_mapping(
    open_import_page, write_source, click_button, choose_paths
):
    page = open_import_page(write_source("shop.csv", SHOP))
    click_button(page, "Use a saved recipe…")
    choose_paths(
        write_source(
            "saved.toml", 'preset = "businesses"\n[sources.shop.columns]\ncompany = "name"'
        )
    )
    assert page.preset_combo.currentData() == "businesses"
    assert [column.field for column in page.plan.import_previews[0].columns][1:3] == [
        "company",
        None,
    ]


def test_sources_page_reloads_appends_shows_and_removes_sources(
    session,
    workspace,
    show_widget,
    write_source,
    click_button,
    choose_paths,
    get_open_dialog,
    wait_until_idle,
):
    workspace.load(write_source("shop.csv", SHOP), club := write_source("club.csv", CLUB))
    session.set_workspace(workspace)
    page = show_widget(SourcesPage(session))
    click_button(page, "Resolve now")
    assert page.metric_cards["records"].value_label.text() == "4"
    assert not page.banner.isVisible()

    write_source("club.csv", CLUB + "m2;Di Pike;di@example.com\n")
    click_button(page.cards["club"], "Reload")
    assert page.metric_cards["new"].value_label.text() == "1"
    assert "a repeated key" in get_visible_text(page.cards["club"])

    click_button(page.cards["shop"], "Append…")
    choose_paths(club)
    assert session.visits[-1] == ("import", [SourceFile(club, "shop", append=True)])

    click_button(page.cards["shop"], "Show rows")
    table = get_open_dialog().findChild(DataTable)
    assert get_table_rows(table)[1][:3] == ["3", "p2", "Bo Chan"]
    get_open_dialog().accept()

    click_button(page.cards["shop"], "Remove")
    get_open_dialog().accept()
    wait_until_idle()
    assert (list(page.cards), page.metric_cards["records"].value_label.text()) == (["club"], "3")


def test_skipping_unreadable_files_keeps_current_file(open_import_page, write_source, click_button):
    page = open_import_page(
        write_source("shop.csv", SHOP), write_source("a.csv", ""), write_source("b.csv", "")
    )
    click_button(page, "Don't use it")
    assert [page.tabs.tabText(index) for index in range(page.tabs.count())] == ["shop.csv"]
    assert page.load_button.isEnabled()


def test_a_file_edited_after_its_preview_is_read_again(
    session, open_import_page, write_source, click_button
):
    page = open_import_page(write_source("shop.csv", "id,name\n1,Al Lee\n"))
    write_source("shop.csv", "id;name\n1;Al Lee\n2;Bo Roe\n")
    click_button(page, "Load and resolve")
    assert [load.columns for load in session.workspace.sources.list_loads()] == [("id", "name")]


def test_sources_page_shows_the_last_loaded_until_asked_for_all(
    session, open_import_page, show_widget, write_source, click_button, wait_until_idle, monkeypatch
):
    monkeypatch.setattr("erdesk.ui.sources.page._INITIAL_CARD_LIMIT", 1)
    paths = (write_source(f"{name}.csv", f"id,name\n1,{name} Lee\n") for name in ("Al", "Bo"))
    click_button(open_import_page(*paths), "Load and resolve")
    page = show_widget(SourcesPage(session))
    page.refresh()
    wait_until_idle()
    assert list(page.cards) == ["Bo"]
    click_button(page, "Show 1 more source")
    assert list(page.cards) == ["Al", "Bo"]


def test_a_distant_file_gets_its_examples_when_shown(
    open_import_page, write_source, wait_until_idle
):
    page = open_import_page(
        *(
            write_source(f"{name}.csv", f"id,name\n1,{name} Lee\n")
            for name in ("Al", "Bo", "Cy", "Di")
        )
    )
    assert page.plan.is_ready
    assert not page.plan.import_previews[3].is_detailed
    page.tabs.setCurrentIndex(3)
    wait_until_idle()
    assert "Di Lee" in str(get_table_rows(page.file_panel.column_table))
