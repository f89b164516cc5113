import pytest

from erdesk.ui.entities.page import EntitiesPage
from tests.outputs.conftest import harness, open_harness_template  # noqa: F401

SHOP_CSV = """
    id,first_name,last_name,email,street,city,zip,opt_in,spent
    a1,Ann,Poe,ann@example.com,1 Elm St,Waco,76701,yes,10
    a2,Annie,Poe,ann@example.com,1 Elm St,Waco,76701,,32
    a3,Ann,Poe,ann@example.com,1 Elm St,Waco,76701,,
    b1,Bo,Poe,bo@example.com,1 Elm St,Waco,76701,yes,5
    c1,<b>Cy,Dunn & Co,cy@example.com,9 Ash Rd,Waco,76702,no,7
"""


@pytest.fixture
def open_harness(open_harness_template, session):  # noqa: F811
    files = {"shop": SHOP_CSV, "lamps": "id,name,email\nb2,Bo Poe,bo@example.com\n"}
    harness = open_harness_template("entities", lambda empty: empty.load_entities(**files))  # noqa: F811
    session.set_workspace(harness.workspace)
    return harness


@pytest.fixture
def page(open_harness, session, show_widget):
    return show_widget(EntitiesPage(session))
