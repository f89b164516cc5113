"""Exporting cleaned people as vCard."""

import pytest
import vobject

from erdesk.errors import ExportError
from erdesk.sources.readers import read_table

LONG_EMPLOYER = "Société Générale; " + "é" * 60


def test_cleaned_people_are_valid_cards_that_load_again(workspace, write_source, tmp_path):
    workspace.load(
        write_source(
            "people.csv",
            f"""
            id,first_name,last_name,email,phone,street,city,zip,birth_date,employer
            1,Zoë,Roy,z@x.example,+14155550100,"1 Elm St, rear",Salem,01970,4 Mar 1985,
            2,Zoë,Roy,z@x.example,+14155550100,,,,,
            3,Bo,"Diaz\rEND:VCARD",,,,,,,{LONG_EMPLOYER}
            4,,,cy@x.example,,,,,,
            """,
        ),
        preset="people",
    )
    workspace.resolve()
    [path] = workspace.export(tmp_path / "out", format="vcf").files
    assert path.name == "cleaned.vcf"
    assert max(map(len, path.read_bytes().split(b"\r\n"))) <= 75
    zoe, bo, cy = vobject.readComponents(path.read_text("utf-8"), validate=True)
    assert (zoe.fn.value, zoe.n.value.family, zoe.bday.value) == ("Zoë Roy", "Roy", "1985-03-04")
    assert (zoe.adr.value.street, zoe.adr.value.code) == ("1 Elm St, rear", "01970")
    assert "z@x.example" in [email.value for email in zoe.email_list]
    assert (zoe.tel.value, bo.org.value, cy.fn.value) == (
        "+14155550100",
        [LONG_EMPLOYER],
        "cy@x.example",
    )
    assert read_table(path).cells["Company"].to_pylist() == ["", LONG_EMPLOYER, ""]
    with pytest.raises(ExportError, match="Only the cleaned file"):
        workspace.export(tmp_path / "out", only="lookup", format="vcf")


def test_cards_have_the_further_phones_and_emails(harness):
    harness.load_entities(
        crm="""
        id,name,Email,Other Email,Phone,Mobile,Assistant Phone
        a1,Ann Poe,ann@poe.example,a@home.example,+16178441001,+16178442001,+16178443001
        b1,Bob Kay,bob@kay.example,none,,+16178442002,
        """
    )
    [path] = harness.workspace.export(harness.output_directory, format="vcf").files
    cards = vobject.readComponents(path.read_text("utf-8"))
    assert {
        card.fn.value: [item.value for item in (*card.email_list, *card.tel_list)] for card in cards
    } == {
        "Ann Poe": ["ann@poe.example", "a@home.example", "+16178441001", "+16178442001"],
        "Bob Kay": ["bob@kay.example", "+16178442002"],
    }
