"""Survivors, gap filling and consent in the merge plan, the updates and the deduplicated files."""

import csv
import io
import json
import random

import pytest

from erdesk.errors import DecisionError, ExportError, RecipeError
from erdesk.recipe import edits

CRM = """
    id,Name,Email,Orders,Title,CreatedDate,LastModifiedDate
    a1,Ann Lee,ann@x.example,9,,2018-01-01,2024-01-01
    a2,Ann Lee,ann@x.example,10,CFO,2020-01-01,2023-01-01
    a3,Ann Lee,ann@x.example,,,2019-01-01,2026-01-01
    b1,Bob Ray,bob@x.example,1,,2019-01-01,2026-01-01
"""


def export_plan(harness, source="crm"):
    """Return the merges as (key, survivor key) pairs, and the non-blank updates by key."""
    harness.report = harness.workspace.export(harness.output_directory, purpose="update-sources")
    plan, updates = (
        harness.read(harness.output_directory / kind / f"{source}.csv")
        for kind in ("merge_plan", "updates")
    )
    return sorted((row["record_key"], row["survivor_key"]) for row in plan), {
        row.pop("id"): {name: value for name, value in row.items() if value} for row in updates
    }


def read_table(harness, name):
    return harness.read(harness.output_directory / f"{name}.csv")


def get_survivor(harness):
    return harness.outputs.merge_plan.list_groups("crm").read_page()[0].survivor_key


def test_rules_and_manual_choices_select_the_survivor(harness):
    service = harness.load_entities(crm=CRM).outputs.merge_plan
    assert export_plan(harness) == (
        [("a1", "a3"), ("a2", "a3")],
        {"a3": {"Orders": "9", "Title": "CFO"}},
    )
    row = read_table(harness, "merge_plan/crm")[0]
    assert list(row)[:5] == [
        "record_key",
        "survivor_key",
        "entity_id",
        "confidence",
        "review_state",
    ]
    assert list(row.values())[4:] == ["decided", "Ann Lee", "Ann Lee", "newest"]
    for *rule, expected in (
        ("oldest", "a1"),
        ("fullest", "a2"),
        ("greatest", "Orders", "a2"),
        ("least", "LastModifiedDate", "a2"),
        ("least", "Orders", "a1"),
    ):
        service.configure_source("crm", *rule)
        assert get_survivor(harness) == expected
    assert 'column = "Orders"' in harness.workspace.recipe.path.read_text()
    refs = harness.get_refs()
    service.choose_survivor(refs["a2"])
    batch = service.choose_survivor(refs["a3"])
    assert get_survivor(harness) == "a3"
    harness.workspace.decisions.undo(batch)
    assert get_survivor(harness) == "a2"
    service.clear_survivor(refs["a1"])
    assert get_survivor(harness) == "a1"
    with pytest.raises(DecisionError, match="“b1” has no duplicate"):
        service.choose_survivor(refs["b1"])
    for arguments, message in (
        (("crm", "greatest", "Order"), "“Order” is not a column of “crm”"),
        (("crm", "greatest"), "needs a column"),
        (("crm", "latest"), "“latest”"),
        (("shop", "newest"), "“shop” is not a source"),
    ):
        with pytest.raises(RecipeError, match=message):
            service.configure_source(*arguments)


def test_account_marked_do_not_use_survives_only_by_manual_choice(harness):
    service = harness.load_entities(
        "businesses",
        crm="""
        id,Vendor Name,Tax ID,LastModifiedDate
        a1,Acme Tools Ltd,00-1234567,2020-01-01
        a2,Acme Tools Ltd - DO NOT USE,00-1234567,2026-01-01
        b1,Borden Glass Inc,00-7654321,2026-01-01
        """,
    ).outputs.merge_plan
    assert get_survivor(harness) == "a1"
    service.choose_survivor(harness.get_refs()["a2"])
    assert get_survivor(harness) == "a2"


def test_gaps_are_filled_but_not_ids_timestamps_or_mixed_addresses(harness):
    harness.load_entities(
        crm="""
        id,Name,AccountId,Account.Name,LEID,MailingStreet,MailingCity,MailingCountry,OtherStreet,OtherCity,CreatedDate,LastModifiedDate
        a1,Ann Lee,001,Acme,77,1 Elm St,Waco,United States,5 Oak Rd,Reno,2018-01-01,2020-01-01
        a2,Ann Lee,,,,,,US,,Tulsa,,2026-01-01
        b1,Bob Ray,,,,9 Ash Rd,,,,,,2020-01-01
        b2,Bob Ray,,,,,Denver,,,,,2026-01-01
        """
    )
    assert export_plan(harness)[1] == {"a2": {"MailingStreet": "1 Elm St", "MailingCity": "Waco"}}
    assert [(row["column"], row["value"]) for row in read_table(harness, "discarded/crm")] == [
        *(("AccountId", "001"), ("Account.Name", "Acme"), ("LEID", "77")),
        *(("OtherStreet", "5 Oak Rd"), ("OtherCity", "Reno"), ("MailingStreet", "9 Ash Rd")),
    ]


def test_contacts_move_to_empty_siblings_unless_they_would_gain_an_opt_in(harness):
    harness.load_entities(
        crm="""
        id,Name,Email,Phone,MobilePhone,OtherPhone,AssistantPhone,SMS opt-in,LastModifiedDate
        a1,Ann Lee,old@x.example,617-844-5572,,,,,2020-01-01
        a2,Ann Lee,ann@x.example,(312) 836-6184,,,,,2026-01-01
        a3,Ann Lee,ANN@x.example,+1 312 836 6184,,,,,2019-01-01
        b1,Bob Ray,bob@x.example,,512-278-5909,,,,2020-01-01
        b2,Bob Ray,noemail@example.com,512-278-1111,,,,yes,2026-01-01
        """
    )
    assert export_plan(harness)[1] == {
        "a2": {"OtherPhone": "617-844-5572"},
        "b2": {"Email": "bob@x.example"},
    }
    discarded_rows = read_table(harness, "discarded/crm")
    assert [row["value"] for row in discarded_rows] == ["old@x.example", "512-278-5909"]
    assert "“discarded”: 2 emails or phones in “crm”" in " ".join(harness.report.notes)


def test_other_sources_supply_refusals_always_and_values_on_request(harness):
    harness.load_entities(
        crm="""
        id,Name,Email,Phone,Street,City,HasOptedOutOfEmail,DoNotCall,Deceased
        a1,Ann Lee,ann@x.example,,,,FALSE,FALSE,N
        b1,Bob Ray,bob@x.example,617-844-5572,,,FALSE,FALSE,N
        """,
        shop="""
        id,Name,Email,Phone,Address1,Address2,City,Newsletter,Accepts SMS Marketing,Deceased
        a2,Ann Lee,ann@x.example,'+13128366184,1 Elm St,Apt 2,Waco,no,no,
        b2,Bob Ray,bob@x.example,'+16178445572,,,,,,yes
        """,
    )
    assert export_plan(harness)[1] == {
        "a1": {"HasOptedOutOfEmail": "TRUE"},
        "b1": {"HasOptedOutOfEmail": "TRUE", "DoNotCall": "TRUE", "Deceased": "Y"},
    }
    assert "recorded elsewhere: 2 records in “crm”" in " ".join(harness.report.notes)
    harness.outputs.merge_plan.configure_source("crm", other_sources=True)
    assert export_plan(harness)[1]["a1"] == {
        "Phone": "+13128366184",
        "Street": "1 Elm St, Apt 2",
        "City": "Waco",
        "HasOptedOutOfEmail": "TRUE",
    }


def test_other_sources_supply_codes_and_only_addresses_of_the_same_shape(harness):
    harness.load_entities(
        crm="id,Name,Street,City,Province Code,Country Code\na1,Ann Lee,,,,\nb1,Bob Ray,,,,\n",
        shop="id,Name,Street,City,State,Country\na2,Ann Lee,1 Elm St,Waco,Texas,United States\n",
        news="id,Name,Address\nb2,Bob Ray,9 Ash Rd  Reno  NV  89501\n",
    )
    harness.outputs.merge_plan.configure_source("crm", other_sources=True)
    assert export_plan(harness)[1] == {
        "a1": {"Street": "1 Elm St", "City": "Waco", "Province Code": "TX", "Country Code": "US"}
    }


def test_an_override_selects_a_merged_away_value(harness):
    harness.load_entities(
        crm="""
        id,Name,Email,Title,LastModifiedDate
        a1,Ann Lee,old@x.example,CFO,2020-01-01
        a2,Ann Lee,ann@x.example,Analyst,2026-01-01
        """
    )
    for column, value in ("Title", "CFO"), ("email", "old@x.example"):
        harness.outputs.entities.override(harness.get_ids()["a1"], column, value)
    assert export_plan(harness)[1] == {"a2": {"Email": "old@x.example", "Title": "CFO"}}
    assert [row["value"] for row in read_table(harness, "discarded/crm")] == [
        *("ann@x.example", "Analyst")
    ]


def test_refusals_in_remarks_and_formulas_survive(harness):
    harness.load_entities(
        crm="""
        id,Name,Email,Notes,Pref,LastModifiedDate
        a1,Ann Lee,ann@x.example,asked to unsubscribe,P1,2020-01-01
        a2,Ann Lee,ann@x.example,prefers blue,P1,2020-01-01
        b1,Bob Ray,bob@x.example,,P9,2026-01-01
        b2,Bob Ray,bob@x.example,,P1,2020-01-01
        """
    )
    formula = 'if([Pref] = "P9", "no", "")'
    harness.workspace.recipe.update(
        lambda recipe: edits.derive_field(recipe, "crm", "consent", formula)
    )
    for key in "a2", "b2":
        harness.outputs.merge_plan.choose_survivor(harness.get_refs()[key])
    assert export_plan(harness)[1] == {
        "a2": {"Notes": "prefers blue, asked to unsubscribe"},
        "b2": {"Pref": "P9"},
    }


def test_missing_and_repeated_keys_are_named(harness):
    row = "Ann Lee,ann@x.example,617-844-5572\n"
    workspace = harness.workspace
    workspace.load(harness.write("in/list.csv", "name,email,phone\n" + row * 2), preset="people")
    workspace.resolve()
    with pytest.raises(ExportError, match="“list” has no key column"):
        workspace.export(harness.output_directory, only="merge_plan")
    crm = f"id,name,email,phone\n1,{row}1,{row},{row}2,{row}3,{row}"
    workspace.load(harness.write("in/crm.csv", crm), key="id", source="crm")
    workspace.resolve()
    assert export_plan(harness)[0] in ([("2", "3")], [("3", "2")])
    notes = " ".join(harness.report.notes)
    assert "“list” has no key column" in notes
    assert "repeated key, or too many cells: 3 records in “crm”" in notes
    assert [len(read_table(harness, f"deduplicated/{name}")) for name in ("crm", "list")] == [4, 1]


def test_commands_set_the_rule_and_the_survivor(harness, run_cli):
    harness.load_entities(crm=CRM).workspace.close()
    options = "-w", harness.workspace.directory
    run_cli("merge-plan", "crm", "--keep", "greatest", "--column", "Orders", *options)
    run_cli("survivor", "crm:a1", *options)
    plan = json.loads(run_cli("merge-plan", "crm", "--json", *options).out)
    assert (plan["sources"][0]["column"], plan["sources"][0]["merged_away"]) == ("Orders", 2)
    assert (plan["groups"][0]["survivor_key"], plan["groups"][0]["chosen"]) == ("a1", True)
    run_cli("export", "--purpose", "audit-trail", "--out", harness.output_directory, *options)
    decision = read_table(harness, "decisions")[-1]
    assert (decision["kind"], decision["record_key"]) == ("survivor", "a1")
    assert (
        "“merge” is not a purpose"
        in run_cli("export", "--purpose", "merge", "--preview", *options, ok=False).err
    )
    preview = run_cli("export", "--purpose", "update-sources", "--preview", *options).out
    assert "updates/crm" in preview
    assert "CFO" in preview


def generate_source(generator, prefix, people):
    """Return rows of `people` with random duplicates, blanks, second values and consent."""

    def choose(*values):
        return generator.choice([*values, ""])

    rows = []
    for index, (first_name, last_name) in enumerate(people):
        for _ in range(generator.randint(1, 3)):
            street = choose(f"{index + 1} Elm St", f"{index + 1} Ash Rd")
            mailbox = f"{first_name}.{last_name}".lower()
            rows.append(
                {
                    "id": f"{prefix}{len(rows)}",
                    "Name": f"{first_name} {last_name}",
                    "Email": choose(*[f"{mailbox}@x.example"] * 3, f"{mailbox}@y.example"),
                    "Phone": choose(f"617-844-{5000 + index}", f"312-836-{6000 + index}"),
                    "Mobile": choose("", f"512-278-{7000 + index}"),
                    "Street": street,
                    "City": street and choose("Waco" if "Elm" in street else "Reno"),
                    "Newsletter": choose("yes", "yes", "no"),
                    "Deceased": choose(*"NNNNNNNNY"),
                    "OwnerId": choose("005A", "005B"),
                    "LastModifiedDate": choose(f"202{generator.randint(0, 6)}-03-01"),
                }
            )
    generator.shuffle(rows)
    return rows


def format_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("seed", "rules"), [(1, [("newest",), ("fullest",)]), (2, [("oldest",), ("greatest", "Phone")])]
)
def test_plan_and_updates_applied_to_the_source_give_the_deduplicated_file(harness, seed, rules):
    generator = random.Random(seed)
    people = [
        (first_name, last_name)
        for first_name in ("Ann", "Boris", "Carmen", "Deepak", "Elif", "Femi")
        for last_name in ("Lee", "Okafor", "Marsh", "Novak", "Quill", "Tanaka", "Wirth")
    ]
    sources = {name: generate_source(generator, name, people) for name in ("crm", "shop")}
    harness.load_and_resolve(**{name: format_csv(rows) for name, rows in sources.items()})
    open_entities = {row["entity_id"] for row in harness.export_rows("review")}
    entity_ids = harness.get_ids()
    rows = {row["id"]: row for row in sources["crm"]}
    keys_by_entity = {}
    for key in rows:
        keys_by_entity.setdefault(entity_ids[key], []).append(key)
    groups = {entity: keys for entity, keys in keys_by_entity.items() if len(keys) > 1}
    assert groups.keys() & open_entities
    assert groups.keys() - open_entities
    for rule, has_other_sources in zip(rules, (False, True), strict=True):
        harness.outputs.merge_plan.configure_source("crm", *rule, other_sources=has_other_sources)
        merges, updates = export_plan(harness)
        survivor_keys = dict(merges)
        results = {
            key: row | updates.get(key, {}) for key, row in rows.items() if key not in survivor_keys
        }
        assert read_table(harness, "deduplicated/crm") == list(results.values())
        assert updates.keys() | set(survivor_keys.values()) <= results.keys()
        assert {entity_ids[key] for key in survivor_keys} == groups.keys() - open_entities
        summary = harness.outputs.merge_plan.get_summary("crm")
        assert summary.open_group_count == len(groups.keys() & open_entities)
        assert not {"OwnerId", "LastModifiedDate"} & {*cells for cells in updates.values()}
        discarded_values = {row["value"] for row in read_table(harness, "discarded/crm")}
        for key, survivor_key in merges:
            row, result = rows[key], results[survivor_key]
            group = [rows[key] for key in groups[entity_ids[key]]]
            contacts = {row["Email"], row["Phone"], row["Mobile"]} - {""}
            assert contacts <= discarded_values | set(result.values())
            assert row["Deceased"] != "Y" or result["Deceased"] == "Y"
            if row["Newsletter"] == "no" and all(row["Newsletter"] != "yes" for row in group):
                assert result["Newsletter"] == "no"
            if result["Newsletter"] == "yes":
                assert (result["Email"], "yes") in [(r["Email"], r["Newsletter"]) for r in group]
            if not has_other_sources:
                assert (result["Street"], result["City"]) in [
                    (r["Street"], r["City"]) for r in group
                ]


def test_bank_details_and_contact_attributes_stay_with_their_values(harness):
    harness.load_entities(
        crm="""
        id,Name,Phone,Phone Ext,Email,Email Verified,Routing Number,BIC,IBAN,Row Version,Modified
        a1,Ann Lee,617-844-1001,12,a@lee.example,true,021000021,CHASUS33,1111,7,2020-01-01
        a2,Ann Lee,617-844-1002,,b@lee.example,,,,2222,,2024-01-01
        b1,Bob Ray,617-844-1003,13,b@ray.example,true,026009593,BOFAUS3N,3333,7,2020-01-01
        b2,Bob Ray,(617) 844 1003,,,,,,,,2024-01-01
        """
    )
    assert export_plan(harness)[1] == {
        "b2": {
            "Phone Ext": "13",
            "Email": "b@ray.example",
            "Email Verified": "true",
            "Routing Number": "026009593",
            "BIC": "BOFAUS3N",
            "IBAN": "3333",
        }
    }


def test_refusals_survive_beside_allow_and_in_code_columns(harness):
    harness.load_entities(
        crm="""
        id,Name,Email,Do not allow Emails,Solicit Code,Created,Modified
        a1,Ann Lee,a@lee.example,Do Not Allow,,2019-01-01,2020-01-01
        a2,Ann Lee,a@lee.example,Allow,,2024-01-01,
        b1,Bob Ray,b@ray.example,Allow,Do Not Solicit,2019-01-01,2020-01-01
        b2,Bob Ray,b@ray.example,Allow,Annual appeal,2019-01-01,2024-01-01
        c1,Cy Orr,c@orr.example,Allow,,2019-01-01,2020-01-01
        d1,Di Fox,d@fox.example,Allow,,2019-01-01,2020-01-01
        """,
        shop="id,Name,Email,Newsletter\nc2,Cy Orr,c@orr.example,no",
    )
    assert export_plan(harness) == (
        [("a1", "a2"), ("b1", "b2")],
        {
            "a2": {"Do not allow Emails": "Do Not Allow"},
            "b2": {"Solicit Code": "Do Not Solicit"},
            "c1": {"Do not allow Emails": "Do Not Allow"},
        },
    )


def test_a_dynamics_export_has_a_key_a_date_and_separate_addresses(harness):
    path = harness.write(
        "in/crm.csv",
        """
        (Do Not Modify) Contact,(Do Not Modify) Modified On,Full Name,Email,\
Address 1: Street 1,Address 1: City,Address 2: Street 1,Address 2: City
        a1,2020-01-05,Ann Lee,a@lee.example,1 Bay St,Oakland,8 Hill Rd,Reno
        a2,2023-01-05,Ann Lee,a@lee.example,1 Bay St,,,Tahoe
        """,
    )
    harness.workspace.load(path, preset="people")
    harness.workspace.resolve()
    harness.workspace.decisions.decide("keep", [list(harness.get_refs().values())])
    harness.workspace.export(harness.output_directory, only=["updates", "cleaned"])
    assert read_table(harness, "updates/crm") == [
        {"(Do Not Modify) Contact": "a2", "Address 1: City": "Oakland"}
    ]
    assert "address_2" not in read_table(harness, "cleaned")[0]


def test_an_address_from_another_source_does_not_repeat_its_town(harness):
    harness.load_entities(
        crm="id,Name,Street,City\na1,Ann Lee,,\nb1,Bob Ray,,\nc1,Cy Orr,,",
        donors="""
        id,Name,Address Line 1,Address Line 2,Town
        a2,Ann Lee,"4 Mill Lane, Leeds",,Leeds
        b2,Bob Ray,9 York Street,York,York
        c2,Cy Orr,2 Leeds Road,Flat 2,Leeds
        """,
    ).outputs.merge_plan.configure_source("crm", "newest", other_sources=True)
    streets = [row["Street"] for row in export_plan(harness)[1].values()]
    assert streets == ["4 Mill Lane", "9 York Street", "2 Leeds Road, Flat 2"]


def test_a_retired_vendor_donates_no_bank_account(harness):
    harness.load_entities(
        "businesses",
        crm="""
        id,Vendor Name,IBAN,Terms,modified
        a1,Norwell Fasteners,,,2020-01-01
        a2,Norwell Fasteners - DO NOT USE,GB94BARC10201530093459,Net 30,2024-01-01
        """,
    )
    assert export_plan(harness) == ([("a2", "a1")], {"a1": {"Terms": "Net 30"}})


def test_a_second_landline_goes_to_the_mobile_column_last(harness):
    harness.load_entities(
        crm="""
        id,Name,Phone,Mobile Phone,Home Phone,modified
        a1,Ann Lee,617 844 1001,,,2020-01-01
        a2,Ann Lee,617 844 1002,,,2024-01-01
        b1,Bob Ray,617 844 1003,617 555 2003,,2024-01-01
        """
    )
    assert export_plan(harness)[1] == {"a2": {"Home Phone": "617 844 1001"}}
