import pytest

from erdesk.outputs.golden.repeated_localities import remove_locality

FILES = {
    "crm": """
        id,first_name,last_name,street,city,state,zip,updated_at
        a1,Sarah,Lombardi,5429 Oak Rd,Austin,TX,78708,2020-01-01
        b1,Robert,Kay,"7 Ash Lane, Erie, PA 16501",Erie,PA,16501,2024-01-01
        c1,Ann,Poe,12 Boston Road,Boston,MA,02139,2020-01-01
        c2,Annie,,3 Elm Street,Waco,TX,76701,2024-01-01
        """,
    "list": """
        id,name,address,updated_at
        a2,Sally Lombardi,5429 Oak Rd  Austin  TX  78708  US,2023-01-01
        b2,Bob Kay,,2021-01-01
        """,
}


def select_cells(row, names):
    return [row[name] for name in names.split()]


def test_names_addresses_and_keys_agree_and_follow_overrides(harness):
    cleaned = harness.load_entities(**FILES).export_cleaned()
    names, address = "name first_name last_name", "address city region postcode"
    assert select_cells(cleaned["a"], names) == ["Sally Lombardi", "Sally", "Lombardi"]
    assert select_cells(cleaned["b"], names) == ["Robert Kay", "Robert", "Kay"]
    assert select_cells(cleaned["c"], names) == ["", "Ann", "Poe"]
    assert select_cells(cleaned["a"], address) == ["5429 Oak Rd", "Austin", "TX", "78708"]
    assert select_cells(cleaned["b"], address) == ["7 Ash Lane", "Erie", "PA", "16501"]
    assert select_cells(cleaned["a"], "crm_keys list_keys") == ["a1", "a2"]
    assert sorted(cleaned["c"]["crm_keys"].split("; ")) == ["c1", "c2"]
    [origin] = (row for row in harness.export_rows("provenance") if row["value"] == "7 Ash Lane")
    assert select_cells(origin, "record_key lost") == ["b1", "7 Ash Lane, Erie, PA 16501"]

    ids, entities = harness.get_ids(), harness.outputs.entities
    entities.override(ids["a1"], "first_name", "Sarah")
    entities.override(ids["b1"], "name", "Kay-Li, Bobby")
    entities.override(ids["b1"], "address", "7 Ash Lane, Erie")
    entities.override(ids["c1"], "address", "12 Boston Road")
    cleaned = harness.export_cleaned()
    assert select_cells(cleaned["a"], names) == ["Sarah Lombardi", "Sarah", "Lombardi"]
    assert select_cells(cleaned["b"], names) == ["Kay-Li, Bobby", "Bobby", "Kay-Li"]
    assert cleaned["b"]["address"] == "7 Ash Lane, Erie"
    assert select_cells(cleaned["c"], address) == ["12 Boston Road", "Boston", "MA", "02139"]


def test_a_legal_name_outranks_a_newer_trade_name(harness):
    cleaned = harness.load_entities(
        "businesses",
        vendors="""
        id,Vendor Name,DBA Name,updated_at
        a1,Braun Maschinenbau AG,,2012-01-01
        a2,BM Services,,2021-01-01
        b1,Harold Finch,Finch Plumbing,2012-01-01
        b2,FINCH PLUMBING,,2021-01-01
        c1,Apex Media LLC,,2012-01-01
        c2,Apex Studios LLC,,2021-01-01
        d1,Orchid Foods Ltd - DO NOT USE,,2021-01-01
        d2,Orchid Foods,,2012-01-01
        """,
    ).export_cleaned()
    assert [cleaned[letter]["company"] for letter in "abcd"] == [
        "Braun Maschinenbau AG",
        "Harold Finch",
        "Apex Studios LLC",
        "Orchid Foods",
    ]


@pytest.mark.parametrize(
    ("line", "parts", "expected"),
    [
        ("12 Main St Austin Texas 78708 USA", ("Austin", "78708", "TX", "US"), "12 Main St"),
        ("Schillerstraße 88, 50667 Köln", ("Köln", "50667"), "Schillerstraße 88"),
        ("4 Boston Road, BOSTON", ("Boston",), "4 Boston Road"),
        ("12 Main St, Austin, TX 78708", ("Austin",), "12 Main St, TX 78708"),
        ("Leeds", ("Leeds",), ""),
        ("Flat 2, London Road", ("London",), "Flat 2, London Road"),
        ("10 Rue de Paris", ("Paris",), "10 Rue de Paris"),
        ("Via Roma 120", ("Roma",), "Via Roma 120"),
        ("1200 N Washington", ("Washington",), "1200 N Washington"),
        ("Suite 4, 1200 Washington", ("Washington",), "Suite 4, 1200 Washington"),
    ],
)
def test_a_town_is_removed_unless_it_names_the_street(line, parts, expected):
    assert remove_locality(line, *parts) == expected


def test_a_further_address_and_a_bank_account_come_from_one_record(harness):
    cleaned = harness.load_entities(
        crm="""
        id,name,Street,City,PostalCode,OtherCity,OtherStreet,OtherPostalCode,IBAN,BIC,modified
        a1,Ann Poe,1 Bay St,Erie,16501,Reno,8 Hill Rd,89501,1111,CHASUS33,2020-01-01
        a2,Ann Poe,1 Bay St,Erie,16501,Tahoe,,,2222,,2024-01-01
        b1,Bob Kay,2 Elm St,Erie,16501,Waco,3 Ash Ln,76701,3333,BOFAUS3N,2020-01-01
        b2,Bob Kay,2 Elm St,Erie,16501,,3 Ash Ln,,3333,,2024-01-01
        """
    ).export_cleaned()
    names = "OtherStreet OtherCity OtherPostalCode BIC"
    assert select_cells(cleaned["a"], names) == ["8 Hill Rd", "Reno", "89501", ""]
    assert select_cells(cleaned["b"], names) == ["3 Ash Ln", "Waco", "76701", "BOFAUS3N"]


def test_a_second_column_fills_a_field_only_where_the_main_one_is_empty(harness):
    cleaned = harness.load_entities(
        crm="""
        id,name,Mobile,Phone,Email,Other Email,modified
        a1,Ann Poe,,617 844 1001,ann@work.example,,2020-01-01
        a2,Ann Poe,617 555 2001,,,ann@home.example,2024-01-01
        b1,Bob Kay,617 555 2002,,bob@work.example,,2020-01-01
        c1,Cy Orr,617 555 2003,617 844 1003,cy@work.example,,2020-01-01
        d1,Di Yu,617 555 2004,617 844 1004,di@work.example,,2020-01-01
        d2,Di Yu,617 555 2004,ask at desk,,,2024-01-01
        """,
        texts="""
        id,name,Cell,modified
        c2,Cy Orr,617 555 3003,2024-01-01
        """,
    ).export_cleaned()
    assert [cleaned[letter]["phone"] for letter in "abcd"] == [
        "617 844 1001",
        "617 555 2002",
        "617 844 1003",
        "617 844 1004",
    ]
    assert select_cells(cleaned["a"], "Mobile email") == ["617 555 2001", "ann@work.example"]
    assert cleaned["a"]["Other Email"] == "ann@home.example"
    assert cleaned["c"]["Cell"] == "617 555 3003"


def test_support_for_a_phone_ignores_the_mobiles_beside_it(harness):
    cleaned = harness.load_entities(
        crm="""
        id,name,Phone,Mobile
        a1,Ann Poe,617 844 1001,617 555 2001
        a2,Ann Poe,(617) 844-1001,617 555 2002
        a3,Ann Poe,617.844.1001,
        a4,Ann Poe,617 844 1009,
        a5,Ann Poe,617 844 1009,
        """
    ).export_cleaned()
    assert cleaned["a"]["phone"].endswith("1001")


def test_a_retired_record_ranks_last_in_every_column(harness):
    cleaned = harness.load_entities(
        "businesses",
        vendors="""
        id,Vendor Name,Street,IBAN,Phone,modified
        a1,Norwell Fasteners,1 Bay St,GB29NWBK60161331926819,,2020-01-01
        a2,Norwell Ltd - DO NOT USE,8 Hill Rd,GB94BARC10201530093459,0113 496 0001,2024-01-01
        """,
    ).export_cleaned()
    assert select_cells(cleaned["a"], "company address bank_account phone") == [
        "Norwell Fasteners",
        "1 Bay St",
        "GB29NWBK60161331926819",
        "0113 496 0001",
    ]


def test_accents_break_a_tie_between_spellings(harness):
    cleaned = harness.load_entities(
        club="id,first_name,last_name\na1,Juergen,Weiss\na2,Jürgen,Weiß"
    ).export_cleaned()
    assert select_cells(cleaned["a"], "first_name last_name") == ["Jürgen", "Weiß"]


def test_the_name_of_a_contact_comes_from_one_record(harness):
    cleaned = harness.load_entities(
        "businesses",
        vendors="""
        id,Vendor,Contact First Name,Contact Last Name,modified
        a1,Tarn Plumbing,Rob,Tarn,2020-01-01
        a2,Tarn Plumbing,Sue,,2024-01-01
        """,
    ).export_cleaned()
    assert (cleaned["a"]["Contact First Name"], cleaned["a"]["Contact Last Name"]) == ("Sue", "")


@pytest.mark.parametrize("postcodes", [("2139", "02139"), ("02139", "2139")])
def test_a_postcode_with_its_leading_zero_wins_a_tie(harness, postcodes):
    rows = "id,name,Street,Zip\na1,Ann Poe,1 Bay St,{}\na2,Ann Poe,1 Bay St,{}"
    cleaned = harness.load_entities(crm=rows.format(*postcodes)).export_cleaned()
    assert cleaned["a"]["postcode"] == "02139"
