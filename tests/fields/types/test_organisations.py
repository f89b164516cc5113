"""Normalisation and comparison levels of the fields that describe organisations."""

import numpy as np
import pyarrow as pa
import pytest

from erdesk.columnar.frame import Frame, concatenate_part
from erdesk.fields.entity_level import adapt_to_organisations, prepare_organisation_names
from erdesk.fields.field_type import FieldCells
from erdesk.fields.parsers.company_aliases import split_aliases
from erdesk.fields.registry import FIELD_TYPES, normalise_cells


def build_frame(columns):
    """Return the refined frame of `columns`, a list of cells by field, and its field types."""
    row_count = len(next(iter(columns.values())))
    cells = FieldCells(
        row_count, lambda field: [pa.array(columns[field])] if field in columns else []
    )
    field_types = [
        field_type
        for field_type in FIELD_TYPES
        if columns.keys() & {*field_type.input_fields, *(spec.name for spec in field_type.fields)}
    ]
    frame = Frame(row_count, {})
    for field_type in field_types:
        parts = field_type.normalise_cells(cells)
        for part in filter(parts.get, parts):
            column = concatenate_part(part, [(row_count, parts)], np.arange(row_count))
            if len(column.values):
                frame.columns[part] = column
    for field_type in field_types:
        field_type.refine_parts(frame, np.arange(row_count))
    return frame, field_types


def get_comparisons(frame, field_types):
    return {
        comparison.name: comparison
        for field_type in field_types
        for comparison in field_type.build_comparisons(frame)
    }


def compare_first_pair(name, /, **columns):
    """Return the level key of the comparison `name` for the first two rows, or None."""
    frame, field_types = build_frame(columns)
    prepare_organisation_names(frame)
    if not (comparison := get_comparisons(frame, field_types).get(name)):
        return None
    (level,) = comparison.compare(np.array([0]), np.array([1]))
    return comparison.levels[level - 1].key if level else None


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("DE 959 201 964", "959201964"),
        ("959201964", "959201964"),
        ("VAT No. GB 980 7806 84", "980780684"),
        ("ATU13585627", "u13585627"),
        ("EIN 04-2103594", "42103594"),
        ("RSSMRA80A01H501U", "rssmra80a01h501u"),
        ("exempt", None),
        ("DE000000000", None),
    ],
)
def test_tax_id_is_normalised_to_its_national_form(cell, expected):
    assert normalise_cells("tax_id", pa.array([cell])).to_pylist() == [expected]


@pytest.mark.parametrize(
    ("other_account", "expected"),
    [
        ("IBAN DE89 3704 0044 0532 0130 00", "same"),
        ("0532013000", "domestic"),
        ("DE89370400440532013001", "different"),
        ("DE02120300000532013000", "different"),
        ("pending", None),
    ],
)
def test_bank_account_levels(other_account, expected):
    accounts = ["DE89370400440532013000", other_account]
    assert compare_first_pair("bank_account", bank_account=accounts) == expected


def test_change_to_a_filtered_bank_account_is_a_difference():
    frame, field_types = build_frame({"bank_account": ["44018820", "71930455", "71930455"]})
    frame.columns["bank_account"].exclude_values(np.array([False, True]))
    comparison = get_comparisons(frame, field_types)["bank_account"]
    levels = comparison.compare(np.array([0, 1]), np.array([1, 2]))
    assert comparison.levels[levels[0] - 1].key == "different"
    assert levels[1] == 0


@pytest.mark.parametrize(
    ("cell", "name", "alias"),
    [
        ("Pellam Tools Ltd t/a Rivet City", "Pellam Tools Ltd", "Rivet City"),
        ("Pellam Tools, d.b.a. Rivet City", "Pellam Tools", "Rivet City"),
        ("Orlo (formerly known as Kestrel)", "Orlo", "Kestrel)"),
        ("Friends of Tarn Valley (FTV)", "Friends of Tarn Valley", ""),
        ("TVYO - Tarn Valley Youth Orchestra", "Tarn Valley Youth Orchestra", ""),
        ("Orlo Freight (old)", "Orlo Freight", ""),
        ("Elder Link (Sutton)", "", ""),
        ("Elder Link UK", "", ""),
        ("Old Mill Trading Company", "", ""),
    ],
)
def test_split_aliases(cell, name, alias):
    parts = split_aliases(pa.array([cell]))
    assert (parts["name"][0].as_py().strip(), parts["alias"][0].as_py()) == (name, alias)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("Elder Link Sutton", "Elder Link Croydon", "sibling"),
        ("Twechar Community Action", "Twecahr Community Action", "high"),
        ("Wrenfield Hospice", "Wrenfield Hospice Charity Trust", "generic"),
        ("Elder Link", "Elder Link Croydon", "within"),
        ("K & R Roofing", "K & B Roofing", "initials"),
        ("ABC Electrical Supplies", "ABD Electrical Supplies", "initials"),
        ("Pellam Tools t/a Rivet City", "Rivet City Ltd", "same"),
    ],
)
def test_organisation_name_levels(left, right, expected):
    assert compare_first_pair("company", company=[left, right]) == expected


@pytest.mark.parametrize(
    "other_name", ["Halden Pack Machines", "HaldenPackaging Machines", "Halden Packagng Machine"]
)
def test_abbreviation_compound_or_typo_is_not_a_sibling(other_name):
    level = compare_first_pair("company", company=["Halden Packaging Machines", other_name])
    assert level in ("same", "high", "similar", "middle")


def test_shared_trade_name_is_weaker_than_a_shared_legal_name():
    trade_names = ["Burrito Barn", "Burrito Barn"]
    for legal_name, expected in ("Lindqvist Dining", "alias"), ("Burrito Barn", "same"):
        names = ["Okafor Foods", legal_name]
        assert compare_first_pair("company", company=names, trade_name=trade_names) == expected


@pytest.mark.parametrize(
    ("other_url", "expected"),
    [
        ("elderlink.example/croydon", "other_page"),
        ("https://www.elderlink.example/sutton/", "same"),
        ("elderlink.example", "same"),
        ("elderlink.example/contact-us", "same"),
    ],
)
def test_website_page_levels(other_url, expected):
    assert (
        compare_first_pair("website", website=["elderlink.example/sutton", other_url]) == expected
    )


@pytest.mark.parametrize(
    ("addresses", "second_addresses", "expected"),
    [
        (["4 Hill Rd", "9 Elm St"], ["9 Elm Street, Dover", ""], "crossed"),
        (["4 Hill Rd", "9 Elm St"], ["2 Ash Rd", "2 Ash Road"], "same"),
        (
            ["4 Hill Rd", "9 Elm St"],
            ["2 Ash Rd, Reno, 89501", "2 Ash Rd, Erie, 16501"],
            "different",
        ),
        (["4 Hill Rd", "4 Hill Rd"], ["4 Hill Rd", "4 Hill Rd"], None),
    ],
)
def test_second_address_levels(addresses, second_addresses, expected):
    level = compare_first_pair("second_address", address=addresses, second_address=second_addresses)
    assert level == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"name": ["Ida Marsh", "Ida Marsh Foundation"]}, "different"),
        ({"name": ["Ida Marsh", ""], "company": ["", "Gantry Freight"]}, "different"),
        ({"name": ["Ida Church", "Ida Bank"]}, None),
        ({"company": ["Helen Voss", "Helen Voss Ltd"]}, "different"),
        ({"company": ["Helen Voss", "Helen Voss Ltd", *["Gantry Freight"] * 10]}, None),
    ],
)
def test_record_type_levels(columns, expected):
    assert compare_first_pair("record type", **columns) == expected
    assert "record type" not in build_frame(columns)[0].columns


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("Apex GmbH", "Apex Ltd", "different"),
        ("Apex S.A.", "Apex B.V.", "different"),
        ("Apex GmbH", "Apex GmbH & Co. KG", "different"),
        ("Apex L.L.C. - do not use", "Apex, Inc.", "different"),
        ("ООО Апекс", "ЗАО Апекс", "different"),
        ("Apex Inc", "Apex Corporation", None),
        ("Apex Corporation Ltd", "Apex Pty Limited", None),
        ("Apex Public Limited Company", "Apex plc", None),
        ("Apex Limited Liability Company", "Apex LLC", None),
        ("Apex & Co", "Apex Ltd", None),
        ("Good As New", "Good As New Ltd", None),
    ],
)
def test_legal_form_levels(left, right, expected):
    names = [left, right, "Orlo AG", "Tarn Oy"]
    assert compare_first_pair("legal form", company=names) == expected


def test_repeated_name_of_rare_words_counts_as_one_organisation():
    common_names = [f"Community Centre {word}" for word in "abcdefghijklmnopqrstuvwxyz"]
    frame, _ = build_frame({"company": ["Wrenfield Hospice", "Community"] * 50 + common_names})
    prepare_organisation_names(frame)
    column = frame.columns["company"]
    column.compute_entity_counts(np.ones(frame.row_count))
    assert column.entity_counts[0] < 1.1
    assert column.entity_counts[1] > 20


def test_different_address_is_more_probable_for_an_organisation():
    site = get_comparisons(*build_frame({"address": ["4 Hill Rd", "9 Elm St"]}))["address"]
    site_priors, organisation_priors = (
        {level.key: level.m_probability for level in comparison.levels}
        for comparison in (site, adapt_to_organisations(site))
    )
    assert organisation_priors["different"] > 2 * site_priors["different"]
