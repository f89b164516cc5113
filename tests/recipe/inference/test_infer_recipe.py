import random
from functools import cache

import pyarrow as pa
import pyarrow.csv
import pytest
from erdesk.sample_data import SAMPLES
from hypothesis import given
from hypothesis import strategies as st

from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference import column_profile, infer_recipe

CELLS = {
    "first": ["Anna", "Jorge", "Mei", "Peter"],
    "last": ["Keller", "Ruiz", "Tanaka", "Brandt"],
    "person": ["Anna Keller", "Jorge Ruiz", "Mei Tanaka", "Peter Brandt"],
    "other": ["Sam Holt", "Lucy Ferro", "Kim Abara", "Joel Price"],
    "firm": ["Alder Joinery Ltd", "Birch & Sons", "Corner Books", "Dune Cafe"],
    "email": ["a@example.com", "j@example.net", "m@example.org", "p@example.com"],
    "email2": ["w@example.com", "x@example.net", "y@example.org", "z@example.com"],
    "phone": ["415-555-0101", "415-555-0102", "206-555-0103", "617-555-0104"],
    "phone2": ["212-555-0111", "212-555-0112", "312-555-0113", "713-555-0114"],
    "street": ["12 Mill Road", "7 Oak Street", "301 Pine Avenue", "88 Quarry Lane"],
    "street2": ["1 Dock Road", "2 Port Street", "3 Rail Avenue", "4 Yard Lane"],
    "city": ["Leeds", "Madrid", "Osaka", "Hamburg"],
    "zip": ["94110", "02139", "98103", "60613"],
    "born": ["1961-04-12", "1975-03-22", "1991-11-26", "1982-07-15"],
    "recent": ["2024-01-05", "2024-03-09", "2023-12-30", "2024-06-17"],
    "flag": ["yes", "no", "no", "yes"],
    "number": ["17", "4", "230", "58"],
    "ssn": ["900-11-0001", "900-22-0002", "900-33-0003", "900-44-0004"],
    "site": ["alder.example", "https://birch.example/", "www.corner.example", "dune.example"],
    "title": ["The Long Way Down", "Salt and Iron", "Winter at the Lake", "Nine Small Rooms"],
    "year": ["1998", "2004", "1998", "2011"],
}


def build_table(columns):
    return pa.table({header: CELLS.get(str(cells), cells) for header, cells in columns.items()})


def infer_mapping(columns, preset="people"):
    """Return each column's field, except passthrough ones. `columns` has `CELLS` keys or cells."""
    recipe = infer_recipe({"a": build_table(columns)}, preset)
    return {
        name: field
        for field, names in recipe.sources["a"].columns.items()
        if field not in recipe.outputs.passthrough
        for name in names
    }


@cache
def read_sample(name):
    options = pyarrow.csv.ConvertOptions(default_column_type=pa.string())
    return {
        path.stem: pyarrow.csv.read_csv(path, convert_options=options)
        for path in SAMPLES[name].files
    }


def infer_sample_recipe(tables, preset=None):
    return infer_recipe(tables, preset, None, dict.fromkeys(tables, "id"))


PERSON_CELL_KEYS = ["first", "last", "email", "phone", "street", "city", "zip", "born"]
PERSON_FIELDS = [
    "first_name",
    "last_name",
    "email",
    "phone",
    "address",
    "city",
    "postcode",
    "birth_date",
]


@pytest.mark.parametrize(
    "headers",
    [
        "FirstName|LastName|EmailAddress|MobilePhone|MailingStreet|MailingCity|ZIP|D.O.B.",
        "custfname|CUST_LNAME|cust_eml|tel_no|addr_line_1|res_city_desc|post_cd|birthdt",
        "Frist Name|Surename|Emial|Telephone #|Adress|Town/City|ZIP/Postal Code|Date of birth",
        "Vorname|Name|E-Mail-Adresse|Telefonnummer|Straße|Wohnort|PLZ|Geb.-Datum",
        "Prénom|Nom|Courriel|Téléphone|Adresse|Ville|Code postal|Date de naissance",
        "Nombre|Apellidos|Correo electrónico|Teléfono|Dirección|Localidad|CP|Fecha de nacimiento",
        "Nome|Cognome|Indirizzo email|Cellulare|Indirizzo|Città|CAP|Data di nascita",
        "Nome|Sobrenome|E-mail|Celular|Endereço|Cidade|CEP|Data de nascimento",
        "Imię|Nazwisko|E-mail|Numer telefonu|Ulica|Miasto|Kod pocztowy|Data urodzenia",
        "Имя|Фамилия|Электронная почта|Номер телефона|Адрес|Город|Индекс|Дата рождения",
        "名|姓|メールアドレス|電話番号|住所|市区町村|郵便番号|生年月日",
        "Column 1|Column 2|Column 3|Column 4|Column 5|Column 6|Column 7|Column 8",
        "jina|ukoo|barua|simu|mtaa|mji|sanduku|kuzaliwa",
    ],
)
def test_person_fields_are_inferred_in_any_header_language(headers):
    names = headers.split("|")
    recipe = infer_recipe({"a": build_table(dict(zip(names, PERSON_CELL_KEYS, strict=True)))})
    assert recipe.preset == "people"
    assert [recipe.sources["a"].get_column_field(name) for name in names] == PERSON_FIELDS


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Spouse Name", "other"),
        ("spouse_email", "email2"),
        ("Emergency Contact", "phone2"),
        ("emergencyphone", "phone2"),
        ("Next of kin", "other"),
        ("Sales Rep", "email2"),
        ("Created By", "email2"),
        ("Téléphone du conjoint", "phone2"),
        ("Employer Address", "street2"),
        ("Company Phone", "phone2"),
        ("Store Address", "street2"),
        ("Store name", "firm"),
        ("Fax", "phone2"),
        ("Mother's date of birth", "born"),
        ("email_verified", "flag"),
        ("Passport Country", ["US", "DE", "FR", "US"]),
        ("Order Total", ["12.50", "8.00", "310.25", "9.99"]),
        ("Order No", ["4155550101", "4155550102", "4155550103", "4155550104"]),
        ("registr_dt", ["1996-04-01", "2001-01-01", "1999-03-03", "2004-07-07"]),
        ("Salary", ["52000", "61000", "52000", "47500"]),
        ("Spouse opt in", "flag"),
        ("row_id", "number"),
        ("source", ["crm", "crm", "till", "web"]),
        ("Marital status", ["single", "married", "single", "married"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unrelated_column_is_not_mapped(header, cells):
    assert infer_mapping({"Name": "person", header: cells}) == {"Name": "name"}


def test_multi_valued_field_excludes_duplicate_column():
    columns = {"name": "person", "Home phone": "phone", "Mobile": "phone2", "Best phone": "phone"}
    columns |= {"SSN": "ssn", "Passport no": ["X1234567", "X7654321", "K1112223", "L9998887"]}
    assert infer_mapping(columns) == {
        "name": "name",
        **dict.fromkeys(["Home phone", "Mobile"], "phone"),
        **dict.fromkeys(["SSN", "Passport no"], "national_id"),
    }


def test_full_name_is_unmapped_when_name_parts_exist():
    assert "full name" not in infer_mapping(
        {"full name": "person", "first": "first", "last": "last"}
    )


def test_only_one_of_two_addresses_is_mapped():
    mapping = infer_mapping(
        {"name": "person", "Shipping Street": "street2", "Billing Street": "street"}
    )
    assert mapping == {"name": "name", "Billing Street": "address"}


def test_company_maps_to_employer_only_in_rows_with_person_name():
    assert infer_mapping({"name": "person", "company": "firm"})["company"] == "employer"
    shuffled_tables = {
        "name": ["Anna Keller", "", "Mei Tanaka", ""],
        "org": ["", "Birch Ltd", "", "Dune"],
    }
    assert infer_mapping(shuffled_tables) == {"name": "name", "org": "company"}


def test_contact_and_parent_columns_are_not_the_company_name():
    columns = {"Contact Name": "person", "Parent Agency": "title", "Site name": "firm"}
    columns |= {"Director": "other", "Director Email": "email2", "Contact Email": "email"}
    assert infer_mapping(columns, "businesses") == {
        "Site name": "company",
        "Contact Email": "email",
    }


def test_contents_override_shifted_headers():
    columns = {"Name": "firm", "Website": "flag", "Director": "site", "Email": "recent"}
    mapping = infer_mapping(columns | {"Service type": "email"}, "businesses")
    assert mapping == {"Name": "company", "Director": "website", "Service type": "email"}


def test_ambiguous_contents_are_unmapped_when_headers_are_recognised():
    columns = {"first name": "first", "last name": "last", "Grade": ["A", "B", "C", "D"]}
    columns |= {
        "Branch": "city",
        "Churn": ["0.1234"] * 4,
        "Upsell": ["0.4321"] * 4,
        "Pal": "person",
    }
    recipe = infer_recipe({"a": build_table(columns), "b": build_table({"name": "person"})})
    assert recipe.sources["a"].columns.keys() & FIELDS.keys() == {"first_name", "last_name"}


def test_no_name_is_inferred_from_product_text():
    products = ["Earl Grey 250g", "Lemon tart x2", "Chai (loose)", "Gift box 3"]
    assert infer_mapping({"email": "email", "Favourite": products}).get("Favourite") not in FIELDS


def test_spouse_email_does_not_replace_missing_email():
    columns = {"Name": "person", "Email": "flag", "Phone": "flag", "Spouse Email": "email"}
    assert infer_mapping(columns) == {"Name": "name"}


def test_house_numbers_override_postcode_header():
    numbers = [str(number**2) for number in range(1, 61)]
    columns = {"street": ["Mill", "Oak", "Pine"] * 20, "zip_code": numbers}
    assert infer_mapping(columns) == {"street": "address", "zip_code": "house_number"}


@pytest.mark.parametrize(
    ("header", "cells", "field"),
    [
        ("accepts_marketing", "flag", "consent"),
        ("HasOptedOutOfEmail", "flag", "consent"),
        ("Do Not Call", "flag", "consent"),
        ("Do not contact by email", "flag", "consent"),
        ("Unsubscribed from all email", ["", "", "", ""], "consent"),
        ("Email preference", ["opt-out", "opt-in", "", "opt-in"], "consent"),
        ("sms_opt_in", "flag", "consent"),
        ("Email Permission Status", "flag", "consent"),
        ("News", ["subscribed", "unsubscribed", "", "subscribed"], "consent"),
        ("Unsubscribe", [f"left, reason {n}" for n in range(4)], "consent"),
        ("unsubscribed_at", ["", "", "2024-01-05", ""], "consent_date"),
        ("opt_out_date", ["", "", "", ""], "consent_date"),
        ("consent_updated_at", "recent", "consent_date"),
        ("status_changed", "recent", "consent_date"),
        ("Last Modified", "recent", "updated_at"),
        ("marketing_email", "email", "email"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_common_consent_and_date_headers_are_mapped(header, cells, field):
    assert infer_mapping({"name": "person", header: cells})[header] == field


def test_modification_date_is_preferred_to_creation_date():
    mapping = infer_mapping({"name": "person", "created_at": "born", "updated_at": "recent"})
    assert mapping == {"name": "name", "updated_at": "updated_at"}


def test_only_personal_attributes_become_custom_person_fields():
    columns = {"name": "person", "Place of birth": "city", "Favourite": "title", "Points": "number"}
    assert infer_mapping(columns) == {"name": "name", "Place of birth": "birth_place"}


def test_identifier_is_mapped_only_if_it_agrees_with_names():
    names = ["Anna Keller", "Anna Keler", "Mei Tanaka", "Mei Tanaka"]
    consistent_ids, crossed_ids = ["71", "71", "85", "85"], ["71", "85", "71", "85"]
    columns = {
        "name": names,
        "member no": consistent_ids,
        "store id": crossed_ids,
        "cluster_id": consistent_ids,
    }
    mapping = infer_mapping(
        columns | {"true_id": consistent_ids, "entity": consistent_ids, "id": consistent_ids}
    )
    assert mapping == {"name": "name", "member no": "member_no"}


@pytest.mark.parametrize(("order", "shared"), [(1, True), (-1, False)])
def test_identifier_is_shared_only_if_sources_agree_on_it(order, shared):
    first = build_table({"name": "person", "customer_id": "number"})
    second = build_table({"Full name": "person", "Cust No": CELLS["number"][::order]})
    recipe = infer_recipe({"a": first, "b": second}, existing=infer_recipe({"a": first}))
    assert recipe.fields == ({"customer_id": "code"} if shared else {})
    assert (recipe.sources["b"].get_column_field("Cust No") == "customer_id") == shared
    assert (recipe.sources["a"].get_column_field("customer_id") == "customer_id") == shared


def test_generic_table_gets_title_and_custom_fields():
    studios = ["North Films", "Blue Gate", "North Films", "Ember"]
    films = {"Director": "other", "Film": "title", "Year": "year", "Studio": studios}
    films |= {"Runtime": ["95 min", "120 min", "88 min", "101 min"], "CID": "number"}
    films |= {"source": ["a", "b", "a", "b"], "scraped": "recent", "rating": ["7.1", "6", "8", "5"]}
    other = {"Titel": "title", "Jahr": "year", "Regie": "other", "Verleih": studios}
    recipe = infer_recipe({"films": build_table(films), "kino": build_table(other)})
    assert recipe.preset == "listings"
    expected_types = {"director": "text", "studio": "text", "duration": "number"}
    assert recipe.fields == expected_types
    assert recipe.sources["films"].columns["title"] == ["Film"]
    expected_mapping = {
        "title": ["Titel"],
        "year": ["Jahr"],
        "director": ["Regie"],
        "studio": ["Verleih"],
    }
    assert recipe.sources["kino"].columns == expected_mapping


def test_title_with_model_number_is_not_parsed_as_date():
    titles = ["Inkwell LP-2300 Laser Printer", "Inkwell LP-2700 Laser Printer"]
    assert infer_mapping({"title": titles}, "listings") == {"title": "title"}


@pytest.mark.parametrize(
    ("preset", "field"),
    [("people", "name"), ("businesses", "company"), ("listings", "title")],
)
@pytest.mark.parametrize("header", ["x", "Description", "Sales rep", "Employer", "last name"])
def test_single_column_maps_to_primary_field(preset, field, header):
    assert infer_mapping({header: "other"}, preset) == {header: field}


def test_single_handle_or_email_column_keeps_its_type():
    assert infer_mapping({"x": ["@ann.bakes", "@jo_runs"]}, "creators") == {"x": "handle"}
    assert infer_mapping({"x": "email"}) == {"x": "email"}


def test_platform_columns_map_to_handle():
    columns = {"Name": "person", "Instagram": ["@a.k", "@jr", "", "@pb"], "tiktok_url": [
        "https://tiktok.com/@ak", "", "https://tiktok.com/@mt", ""]}  # fmt: skip
    expected = {"Name": "display_name", "Instagram": "handle", "tiktok_url": "handle"}
    assert infer_mapping(columns, "creators") == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_inference_is_independent_of_row_order_and_headers(name):
    tables = read_sample(name)
    recipe = infer_sample_recipe(tables)
    assert recipe.preset == SAMPLES[name].preset
    order = random.Random(1)
    shuffled_tables = {
        source: table.take(order.sample(range(len(table)), len(table)))
        for source, table in reversed(tables.items())
    }
    assert infer_sample_recipe(shuffled_tables) == recipe
    headerless_tables = {
        source: table.rename_columns(["id", *(f"Column {n}" for n in range(1, table.num_columns))])
        for source, table in tables.items()
    }
    headerless_recipe = infer_sample_recipe(headerless_tables)
    assert headerless_recipe.preset == recipe.preset
    header_only_fields = {"updated_at", "consent", "consent_date", "address_2", "creator_key"}
    header_only_fields |= {"category", "description", "tax_id", "bank_account"}
    for source, rules in recipe.sources.items():
        for field in (rules.columns.keys() & FIELDS.keys()) - header_only_fields:
            index = tables[source].column_names.index(rules.columns[field][0])
            assert headerless_recipe.sources[source].get_column_field(f"Column {index}") == field


HEADER_WORDS = [
    "name",
    "first",
    "email",
    "spouse",
    "id",
    "opt",
    "in",
    "date",
    "title",
    "company",
    "zip",
    "2",
    "url",
    "year",
    "x",
    "電話",
    "²",
]


@given(
    columns=st.dictionaries(
        st.lists(st.sampled_from(HEADER_WORDS), min_size=1, max_size=3).map(" ".join),
        st.sampled_from(sorted(CELLS)),
        min_size=1,
        max_size=6,
    ),
    preset=st.sampled_from([None, "people", "businesses", "creators", "listings"]),
)
def test_mapping_is_non_empty_and_maps_each_column_once(columns, preset):
    mapped = infer_recipe({"a": build_table(columns)}, preset).sources["a"].columns
    names = [name for names in mapped.values() for name in names]
    assert len(names) == len(set(names)) > 0


def test_inference_accepts_empty_and_unusual_tables():
    empty = pa.array([], pa.string())
    recipe = infer_recipe({"a": pa.table({"name": empty, "email": empty, "?": empty})})
    assert recipe.sources["a"].get_column_field("email") == "email"
    unusual_columns = {
        "": ["\0", "²"],
        "x" * 5000: ["٣", "9" * 500],
        "İ#": ["", " "],
        "no": ["1e999", "-"],
    }
    assert infer_recipe({"a": pa.table(unusual_columns)}).sources["a"].columns


@pytest.mark.parametrize(
    ("expected_columns", "unrelated_columns"),
    [
        ({"Phone": "phone"}, {"Pharmacy Phone": "phone2", "PCP Phone": "phone2"}),
        ({"Email": "email"}, {"Organizer Email": "email2", "CC Email": "email2"}),
        ({}, {"Venue Address": "street", "Insurance Company": "firm"}),
        ({}, {"Hire Date": "born", "Anniversary": "born", "Party Affiliation": "firm"}),
        ({}, {"Buyer First Name": ["Sam", "Lucy", "Kim", "Joel"]}),
        ({"Home Street": "street"}, {"Business Street": "street2"}),
        ({"res_street_address": "street"}, {"mail_addr1": "street2", "mail_addr2": "number"}),
        ({"address1_line1": "street", "address1_line2": "number"}, {"address2_line1": "street2"}),
        ({"emailaddress1": "email", "emailaddress2": "email2"}, {}),
        ({"RegStName": "street"}, {"RegStPreDirection": ["N", "S", "NE", "W"]}),
    ],
    ids=lambda columns: "+".join(columns),
)
def test_columns_of_other_parties_are_not_mapped(expected_columns, unrelated_columns):
    names = {"First Name": "first", "Last Name": "last"}
    assert (
        infer_mapping(names | unrelated_columns | expected_columns).keys()
        == (names | expected_columns).keys()
    )


def test_order_export_is_detected_as_people():
    columns = {
        "Name": ["#1001", "#1002", "#1003", "#1004"],
        "Email": "email",
        "Lineitem name": "title",
        "Billing Name": "person",
        "Billing Street": "street",
        "Billing Phone": "phone",
        "Vendor": "firm",
    }
    orders = pa.concat_tables([build_table(columns)] * 25)
    orders = orders.append_column("Billing Company", pa.array(CELLS["firm"] + [""] * 96))
    recipe = infer_recipe({"a": orders})
    assert (recipe.preset, recipe.sources["a"].columns["name"]) == ("people", ["Billing Name"])


@pytest.mark.parametrize(
    ("header", "cells", "field"),
    [
        *((name, "flag", "consent") for name in ("email_subscriber", "Deceased", "Email bounced")),
        *((name, "recent", "updated_at") for name in ("event_time", "changed_at", "LAST_CHANGED")),
        ("consent_date", ["45500", "45501", "45100", "44000"], "consent_date"),
    ],
)
def test_consent_and_timestamp_columns_are_mapped(header, cells, field):
    assert infer_mapping({"Name": "person", header: cells})[header] == field


def test_pattern_names_do_not_collide_with_field_names():
    assert not column_profile._CELL_PATTERNS.keys() & FIELDS.keys()
