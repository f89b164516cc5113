"""The diagnostics detect each injected data fault, and their suggested fix corrects it."""

import pytest
from erdesk.sample_data import SAMPLES

from erdesk import ErdeskError, Job
from erdesk.errors import CancelledError
from erdesk.quality import RecipeFix


def test_unmapped_email_column_is_detected_and_mapped(unmapped_email, get_entity_ids):
    def count_matched_records():
        entity_ids = get_entity_ids(unmapped_email)
        return sum(
            entity_ids[key] == entity_ids[key[1:]] for key in entity_ids if key.startswith("p")
        )

    quality = unmapped_email.quality
    before = count_matched_records()
    under = quality.diagnose_under_merging()
    [row] = under.unmapped_columns.rows
    assert (row.source, row.column, row.inferred_field) == ("planted", "reach", "Email")
    [contribution] = (
        contribution
        for contribution in under.contributions.rows
        if (contribution.field, contribution.source) == ("Email", "planted")
    )
    assert (contribution.value_count, contribution.remark) == (0, "not mapped")

    quality.fix(row.fix)
    assert count_matched_records() >= 38 > before
    assert not quality.diagnose_under_merging().unmapped_columns.rows


def test_third_party_columns_are_not_suggested(resolve_csv, read_export):
    emails = [
        row["email"] for row in read_export(SAMPLES["customers"].files[0]) if "@" in row["email"]
    ]
    rows = (
        f"p{index},Visitor{chr(97 + index)} Quill,{email},"
        f"rep{index % 2}@shop.example,x{index}@away.example\n"
        for index, email in enumerate(emails[:20])
    )
    columns = "contact", "handler", "Emergency contact email"
    workspace = resolve_csv(f"id,name,{','.join(columns)}\n" + "".join(rows), *columns)
    assert not workspace.quality.diagnose_under_merging().unmapped_columns.rows


def test_shared_email_is_detected_and_blocked(shared_inbox, get_entity_ids):
    def get_fixture_entity_ids():
        return {
            entity for key, entity in get_entity_ids(shared_inbox).items() if key.startswith("p")
        }

    over = shared_inbox.quality.over_merging()
    [row] = (row for row in over.suspect_entities.rows if row.names == "Maria Garcia")
    assert "desk@agency.example" in row.linking_value
    assert get_fixture_entity_ids() == {row.drill_down.entity_id}

    shared_inbox.quality.fix(row.fix)
    assert len(get_fixture_entity_ids()) == 4
    shared_rows = shared_inbox.quality.over_merging(limit=0).promiscuous.rows
    assert [(row.value, row.state) for row in shared_rows] == [
        ("desk@agency.example", "Blocked by you")
    ]

    shared_inbox.quality.fix(shared_rows[0].fix)
    assert len(get_fixture_entity_ids()) == 1


def test_placeholder_is_detected_and_blocked(placeholder, get_entity_ids):
    over = placeholder.quality.over_merging()
    [known_placeholder] = (
        row for row in over.placeholders.rows if row.value == "noemail@example.com"
    )
    [unknown_placeholder] = (row for row in over.promiscuous.rows if row.value == "2128675309")
    assert known_placeholder.record_count >= 4
    assert (
        unknown_placeholder.record_count,
        unknown_placeholder.name_count,
        unknown_placeholder.state,
    ) == (
        4,
        3,
        "Counts as evidence",
    )
    assert get_entity_ids(placeholder)["p0"] == get_entity_ids(placeholder)["p1"]

    placeholder.quality.fix(unknown_placeholder.fix)
    assert get_entity_ids(placeholder)["p0"] != get_entity_ids(placeholder)["p1"]


def test_filtered_value_can_be_allowed(customers_workspace):
    row = customers_workspace.quality.over_merging().promiscuous.rows[0]
    assert (row.state, row.fix.kind) == ("Filtered automatically", "allow")
    customers_workspace.quality.fix(row.fix)
    [updated_row] = customers_workspace.quality.look_up_value(row.value).values.rows
    assert (updated_row.state, updated_row.fix.kind) == ("Allowed by you", "block")


def test_must_agree_fix_separates_product_variants(variants, get_entity_ids):
    [row] = variants.quality.diagnose_uncompared_columns().columns.rows
    assert (row.column, row.differing_count, row.compared_count) == ("Finish", 1, 2)
    assert row.example.lower() == "gloss ≠ matt"
    assert row.drill_down.entity_id == get_entity_ids(variants)["p3"]

    variants.quality.fix(row.fix)
    entity_ids = get_entity_ids(variants)
    assert entity_ids["p1"] == entity_ids["p2"] != entity_ids["p3"]
    assert entity_ids["p4"] == entity_ids["p5"]
    assert not variants.quality.diagnose_uncompared_columns().columns.rows


@pytest.mark.parametrize("header", ["Name", "street", "Größe (EU)", "???", "status"])
def test_must_agree_fix_accepts_any_header(resolve_csv, get_entity_ids, header):
    rows = (
        f"p{index},Lumeo Desk Lamp DL-7,Lumeo,{colour}\n"
        for index, colour in enumerate(["red", "red", "blue"])
    )
    workspace = resolve_csv(f"id,title,brand,{header}\n" + "".join(rows), header, preset="listings")
    workspace.quality.fix(workspace.quality.build_must_agree_fix(header))
    entity_ids = get_entity_ids(workspace)
    assert entity_ids["p0"] == entity_ids["p1"] != entity_ids["p2"]


def test_must_agree_fix_preserves_existing_mapping(resolve_csv, get_entity_ids):
    rows = (
        f"p{index},Ida Okoro,ida@example.org,{headline}\n"
        for index, headline in enumerate(["Baker at Tern", "Pilot at Kite"])
    )
    workspace = resolve_csv("id,name,email,headline\n" + "".join(rows))
    [row] = (
        row
        for row in workspace.quality.diagnose_uncompared_columns().columns.rows
        if row.column == "Job title or headline"
    )
    workspace.quality.fix(row.fix)
    assert get_entity_ids(workspace)["p0"] != get_entity_ids(workspace)["p1"]
    assert workspace.recipe.read().sources["planted"].columns["headline"] == ["headline"]


def test_cancelled_or_invalid_fix_leaves_recipe_unchanged(variants):
    before = variants.recipe.read()
    job = Job()
    job.cancel()
    with pytest.raises(CancelledError):
        variants.quality.fix(variants.quality.build_must_agree_fix("Finish"), job)
    with pytest.raises(ErdeskError, match="Colour"):
        variants.quality.fix(RecipeFix("map", "model", columns=(("planted", "Colour"),)))
    assert variants.recipe.read() == before
    assert not variants.quality.is_stale()
