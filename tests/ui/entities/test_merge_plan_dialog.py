from erdesk.ui.entities.export_dialog import open_export_dialog
from tests.ui.entities.helpers import get_column_texts, select_option


def test_rule_and_manual_survivor_change_the_previewed_plan(
    page, open_harness, session, get_open_dialog, wait_until_idle, qtbot
):
    open_export_dialog(session, page, "update-sources")
    wait_until_idle()
    export_form = get_open_dialog()
    panel = export_form.option_panels["merge_plan"]
    assert panel.counts_label.text() == "Merges 2 duplicates into 1 surviving record."
    select_option(export_form.preview_panel.table_combo, "merge_plan/shop")
    panel.open_button.click()
    form = get_open_dialog()

    def wait_for_survivor(key):
        qtbot.waitUntil(lambda: session.is_idle and form.survivor_combo.currentText() == key)
        assert get_column_texts(export_form.preview_panel.table, 1) == [key, key]

    select_option(form.source_combo, "shop")
    wait_for_survivor("a1")
    select_option(form.rule_combo, "greatest")
    wait_for_survivor("a3")
    select_option(form.column_combo, "spent")
    wait_for_survivor("a2")
    assert get_column_texts(form.records_table, 2)[0] == "yes"
    select_option(form.survivor_combo, "a3")
    wait_for_survivor("a3")
    assert get_column_texts(form.groups_table, 2) == ["a3 (by hand)"]
    form.clear_button.click()
    wait_for_survivor("a2")
    form.other_sources_checkbox.click()
    wait_until_idle()
    settings = open_harness.workspace.recipe.read().outputs.merge_plan["shop"]
    assert (settings.column, settings.other_sources) == ("spent", True)
    form.accept()
    export_form.reject()
