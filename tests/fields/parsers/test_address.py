import pyarrow as pa
import pytest

from erdesk.columnar.encoded_array import EncodedArray
from erdesk.fields.parsers.address import clean_city, clean_postcode, clean_unit, parse_addresses

PART_NAMES = ("house_number", "direction", "street", "street_type", "unit", "city", "postcode")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("27 Maple Court, Apt. 3", ("27", "", "maple", "ct", "3", "", "")),
        (
            "9304 West 15th Street Lakeview, FL 60527-1234",
            ("9304", "w", "15", "st", "", "lakeview", "60527"),
        ),
        ("Hauptstraße 10, 10115 Berlin", ("10", "", "haupt", "", "", "berlin", "10115")),
        ("3/5 Smith St", ("5", "", "smith", "st", "3", "", "")),
        ("12-14 High St", ("12", "", "high", "st", "", "", "")),
        ("12, Main Street", ("12", "", "main", "st", "", "", "")),
        ("P.O. Box 129", ("129", "", "pobox", "", "", "", "")),
        ("30533", ("", "", "", "", "", "", "30533")),
        ("unknown", ("", "", "", "", "", "", "")),
    ],
)
def test_an_address_is_split_into_parts(cell, expected):
    parts = parse_addresses(EncodedArray.from_strings(pa.array([cell])))
    assert tuple(parts[name].decode()[0].as_py() or "" for name in PART_NAMES) == expected


def test_lines_on_one_street_keep_their_own_house_numbers():
    numbers = ["1", "7", "10", "100", "1200", "9304", "52011"]
    lines = pa.array([f"{number} Elm Road" for number in numbers] + ["Elm Road", None])
    parts = parse_addresses(EncodedArray.from_strings(lines))
    assert parts["house_number"].decode().to_pylist() == [*numbers, None, None]
    assert parts["street"].decode().to_pylist() == ["elm"] * 8 + [None]


@pytest.mark.parametrize(
    ("clean", "cell", "expected"),
    [
        (clean_city, "New York City", "new york"),
        (clean_city, "City of Leeds", "leeds"),
        (clean_postcode, "02134-1234", "2134"),
        (clean_postcode, "2134.0", "2134"),
        (clean_postcode, "SW1A 1AA", "sw1a1aa"),
        (clean_unit, "Suite 200", "200"),
        (clean_unit, "4B", "4b"),
        (clean_unit, "c/o Ann Poe", ""),
    ],
)
def test_a_separate_address_column_is_normalised(clean, cell, expected):
    assert clean(pa.array([cell])).to_pylist() == [expected]
