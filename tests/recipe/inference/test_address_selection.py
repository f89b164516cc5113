import pyarrow as pa
import pytest

from erdesk.recipe.inference import infer_recipe

CELLS = {
    "street": ["12 Mill Road", "7 Oak Street", "301 Pine Avenue"],
    "city": ["Leeds", "Madrid", "Osaka"],
    "zip": ["94110", "02139", "98103"],
    "blank": ["", "", ""],
}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"MailingStreet": "street", "OtherPostalCode": "zip"}, None),
        ({"Street": "street", "PostalCode": "blank", "OtherPostalCode": "zip"}, "PostalCode"),
        ({"MailingCity": "city", "OtherPostalCode": "zip"}, None),
        ({"OtherPostalCode": "zip"}, None),
        ({"Billing Street": "street", "Shipping Zip": "zip"}, None),
        ({"Shipping Street": "street", "Billing Zip": "zip"}, None),
        ({"Shipping City": "city", "Billing Zip": "zip"}, "Billing Zip"),
        ({"Shipping Street": "street", "Shipping Zip": "zip"}, "Shipping Zip"),
        ({"Shipping Zip": "zip"}, "Shipping Zip"),
        ({"Address": "street", "Billing Zip": "zip"}, "Billing Zip"),
        ({"Work Address": "street", "Zip": "zip"}, "Zip"),
    ],
)
def test_the_postcode_belongs_to_the_main_address(columns, expected):
    cells = {header: CELLS[key] for header, key in columns.items()}
    table = pa.table({"Name": ["Anna Keller", "Jorge Ruiz", "Mei Tanaka"], **cells})
    mapping = infer_recipe({"a": table}, "people").sources["a"].columns
    assert next(iter(mapping.get("postcode", ())), None) == expected
