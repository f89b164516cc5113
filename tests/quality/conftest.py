from functools import partial

import pytest
from erdesk.sample_data import SAMPLES

from erdesk import Workspace
from erdesk.recipe import edits
from tests.support.source_files import write_source_file

CUSTOMER_HEADER = "id,name,email,phone,street,city,zip\n"
CITY_ZIP_CELLS = [
    "Tampa,33602",
    "Boise,83702",
    "Dayton,45402",
    "Ames,50010",
    "Reno,89501",
    "Waco,76701",
]


@pytest.fixture
def sample_directory(customers_excerpt, tmp_path):
    return customers_excerpt.copy_workspace(tmp_path / "sample")


@pytest.fixture
def sample(sample_directory):
    with Workspace(sample_directory) as workspace:
        yield workspace


@pytest.fixture
def ground_truth_path(customers_excerpt):
    return customers_excerpt.answer_key


@pytest.fixture
def get_entity_ids():
    """Return a function that maps each record key of a workspace to its entity id."""

    def get_entity_ids_by_key(workspace):
        result = workspace.resolver.result
        keys = (
            result.record_set.read_stored_column("key")
            .take(result.record_set.row_positions)
            .to_pylist()
        )
        return dict(zip(keys, result.read_members()["entity_id"].to_pylist(), strict=True))

    return get_entity_ids_by_key


def resolve_planted_csv(workspace, csv_text, *unmapped_columns, preset="people"):
    """Resolve `csv_text`, with the first file of the customers sample as a baseline for people."""
    baseline_files = SAMPLES["customers"].files[:1] if preset == "people" else []
    path = write_source_file(workspace.directory.parent, "planted.csv", csv_text)
    workspace.load(*baseline_files, path, preset=preset, key="id")
    for column in unmapped_columns:
        workspace.recipe.update(
            lambda recipe, column=column: edits.map_column(recipe, "planted", column, None)
        )
    workspace.resolve()
    return workspace


@pytest.fixture
def resolve_csv(workspace):
    return partial(resolve_planted_csv, workspace)


@pytest.fixture
def open_planted_template(open_template):
    """Return a function like `resolve_csv` that resolves each named input only once."""
    return lambda name, *arguments, **options: open_template(
        name, lambda workspace: resolve_planted_csv(workspace, *arguments, **options)
    )


@pytest.fixture
def unmapped_email(open_planted_template, read_export):
    """A second source of known customers, whose email column is unmapped."""
    customers = [row for row in read_export(SAMPLES["customers"].files[0]) if "@" in row["email"]][
        :40
    ]
    rows = (
        f"p{customer['id']},{customer['first_name']} {customer['last_name']},{customer['email']}\n"
        for customer in customers
    )
    return open_planted_template("unmapped_email", "id,name,reach\n" + "".join(rows), "reach")


@pytest.fixture
def shared_inbox(open_planted_template):
    """Four people with one name, in different cities, who share an agency's email address."""
    rows = (
        f"p{index},Maria Garcia,desk@agency.example,"
        f"{303 + 111 * index}-555-01{index}{9 - index},,{city_zip}\n"
        for index, city_zip in enumerate(CITY_ZIP_CELLS[:4])
    )
    return open_planted_template("shared_inbox", CUSTOMER_HEADER + "".join(rows))


@pytest.fixture
def placeholder(open_planted_template):
    """Records that share an unknown placeholder phone and a known placeholder email."""
    rows = (
        f"p{index},{name},noemail@example.com,212-867-5309,,{city_zip}\n"
        for index, (name, city_zip) in enumerate(
            zip(["John Smith"] * 2 + ["Ida Okoro", "Lev Marsh"], CITY_ZIP_CELLS, strict=False)
        )
    )
    return open_planted_template("placeholder", CUSTOMER_HEADER + "".join(rows))


@pytest.fixture
def variants(open_planted_template):
    """Product listings that merge although they differ in the unmapped column Finish."""
    csv_text = """
        id,title,brand,price,Finish
        p1,Voltara KX-450 Cordless Drill 18V,Voltara,89.00,Matt
        p2,Voltara KX-450 Cordless Drill 18V,Voltara,89.00,matt
        p3,Voltara KX-450 Cordless Drill 18V,Voltara,89.00,Gloss
        p4,Lumeo Desk Lamp DL-7,Lumeo,22.00,Brass
        p5,Lumeo Desk Lamp DL-7,Lumeo,22.00,
        p6,Brewhaven BH-12 Electric Kettle,Brewhaven,34.50,Steel
        p7,Brewhaven BH-12 Electric Kettle,Brewhaven,34.50,Steel
    """
    return open_planted_template("variants", csv_text.rstrip(" "), "Finish", preset="listings")
