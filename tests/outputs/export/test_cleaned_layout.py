import pytest

from erdesk import ErdeskError

FILES = {
    "crm": """
        id,first_name,last_name,email,phone,mobile,state,zip,country,birth_date,Signed,consent
        a1,ANN,POE,Ann@Example.com,(617) 844-5572,617.844.1000,Massachusetts,'02139,USA,\
03/04/1985,12/25/2020,yes
        b1,bo,kay,bo@example.com,020 7946 0958,,,,United Kingdom,,01/02/2021,yes
        """,
    "fair": """
        id,first_name,last_name,email,birth_date
        c1,Cy,Orr,cy@example.com,05/06/1990
        """,
}


def test_standard_formats_keep_originals_and_ambiguous_values(harness):
    assert harness.load_entities(**FILES).export_cleaned()["a"]["country"] == "USA"
    harness.outputs.entities.override(harness.get_ids()["b1"], "last_name", "kay")
    ann, bo, cy = harness.export_rows("cleaned", standardise=True)
    assert {
        "first_name": "Ann",
        "email": "ann@example.com",
        "phone": "+16178445572",
        "mobile": "+16178441000",
        "region": "MA",
        "postcode": "02139",
        "country": "US",
        "birth_date": "1985-03-04",
        "Signed": "2020-12-25",
    }.items() <= ann.items()
    assert (bo["first_name"], bo["last_name"], bo["phone"]) == ("Bo", "kay", "+442079460958")
    assert cy["birth_date"] == "05/06/1990"
    harness.outputs.rules.set_standardise(True)
    originals = {row["value"]: row["original"] for row in harness.export_rows("provenance")}
    assert (originals["US"], originals["02139"], originals["Cy"]) == ("USA", "'02139", "Cy")
    assert harness.export_rows("audience")[0]["email"] == "ann@example.com"
    assert harness.export_rows("cleaned", standardise=False)[0]["first_name"] == "ANN"


def test_codes_that_resemble_dates_are_not_reformatted(harness):
    rows = harness.load_entities(
        "listings",
        parts="""
        id,title,Part No,Drawing,Firmware,Lot,Teilenummer,Lot date,Expires,Messe
        a1,Brass hinge,25-12-2020,25/12/2020,2020.12.25,20201225,25.12.2020,\
25-12-2020,25-12-2020,25.12.2020
        a2,Brass hinge,25-12-2020,25/12/2020,2020.12.25,20201225,25.12.2020,\
25-12-2020,25-12-2020,25.12.2020
        b1,Steel bolt,13-01-2021,13/01/2021,2021.1.13,20210113,13.01.2021,\
13-01-2021,never,13.01.2021
        c1,Oak dowel,14-02-2022,14/02/2022,2022.2.14,20220214,14.02.2022,\
14-02-2022,14-02-2022,14.02.2022
        """,
    ).export_rows("cleaned", standardise=True)
    [hinge] = (row for row in rows if row["title"] == "Brass hinge")
    assert {
        "model": "25-12-2020",
        "drawing": "25/12/2020",
        "firmware": "2020.12.25",
        "lot": "20201225",
        "teilenummer": "25.12.2020",
        "lot_date": "2020-12-25",
        "expires": "2020-12-25",
        "messe": "2020-12-25",
    }.items() <= {name.lower().replace(" ", "_"): hinge[name] for name in hinge}.items()


def test_chosen_columns_are_saved_in_the_recipe(harness, run_cli, read_export):
    workspace = harness.load_and_resolve(**FILES).workspace
    with pytest.raises(ErdeskError, match="emial"):
        harness.outputs.rules.choose_columns(["emial"])
    workspace.close()
    run_cli("columns", "-w", workspace.directory, "crm_keys", "Country", "email")
    recipe_text = (workspace.directory / "recipe.toml").read_text("utf-8")
    assert 'columns = ["crm_keys", "country", "email"]' in recipe_text
    options = "-w", workspace.directory, "--out", harness.output_directory, "--only", "cleaned"
    run_cli("export", *options, "--standardise")
    row = read_export(harness.output_directory / "cleaned.csv")[0]
    assert [*row.values()][1:] == ["a1", "US", "ann@example.com"]


def test_a_phone_gets_no_country_from_a_source_of_many_countries(harness):
    harness.load_entities(
        crm="""
        id,name,phone,country
        a1,Ann Poe,0612345678,
        b1,Bo Kay,030 1234567,Germany
        c1,Cy Orr,,Canada
        d1,Di Fox,,Japan
        e1,Ed Yu,,Brazil
        """
    )
    phones = [row["phone"] for row in harness.export_rows("cleaned", standardise=True)]
    assert phones[:2] == ["0612345678", "+49301234567"]
