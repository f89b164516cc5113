import pytest

from erdesk.standardising.grouping import group_variants

COLUMNS = {
    "Company": """
        Acme Inc.*3 | ACME, INC | Acme Corporation | acme
        Johnson & Johnson | Johnson and Johnson
        Walmart | Wal-Mart
        Müller GmbH | Mueller GmbH | MULLER
        Redwood Logistics | Redwood Logistcs
        Microsoft*2 | Mircosoft
        Intl Paper Co | The International Paper Company
        Apex Ltd | Apex Limited
        Apex GmbH
        Apex Foods Ltd
        Hatfield Ltd*3
        Hartfield Ltd
        Studio 54
        Studio 45
        University of Washington | Univ. of Washington
        Washington University
        """,
    "Title": """
        Senior Engineer | Sr. Engineer | Snr Eng | Senior Enginer
        Junior Engineer | Jr Engineer
        Engineer
        Engineer I | Engineer 1
        Engineer II
        VP Sales | V.P. of Sales | Vice President, Sales | Sales VP
        SVP Sales
        CEO | Chief Executive Officer | C.E.O.
        CFO
        Sales Manager | Manager, Sales | Sales Mgr | Sales Manger
        Assistant Manager
        Manager Assistant
        C++ Developer
        C# Developer
        C Developer
        Trainer*30
        Trainee
        Manager | Manger
        """,
    "City": """
        St. Louis | Saint Louis | ST LOUIS
        New York | NYC | New York City | New York, NY
        São Paulo | Sao Paulo
        Philadelphia*10 | Philadephia
        Charleston*9
        Charlestown
        Portland, OR | Portland Oregon
        Portland, ME
        Boston*50
        Bolton
        Irving*20
        Irvine
        Kansas City
        Kansas
        """,
    "Country": "US | U.S.A. | United States\nAustria\nAustralia\nGambia\nZambia\nUK | GB\nWales",
    "Surname": "Johnson*12\nJohnston*2\nManager\nManger\nCarlos*2\nCarols\nLee",
    "Market": "NA | na\nN/A | n/a\nEMEA",
    "State": "TX | Texas\nCA | california\nGA | Georgia\nVirginia\nWest Virginia",
    "Grade": "A | a\nA+\nA-\n1.5\n15\n-15\n<10 kg\n>10 kg | > 10kg\n★ a\n★★ a\n?\n-\nv1.2\nv12",
}


@pytest.mark.parametrize("header", COLUMNS)
def test_variants_are_grouped_and_different_values_are_not(header):
    lines = COLUMNS[header].strip().splitlines()
    groups = [[item.strip().partition("*") for item in line.split("|")] for line in lines]
    counts = {value: int(count or 1) for group in groups for value, _, count in group}
    labels = group_variants(list(counts), list(counts.values()), header).labels
    actual = {}
    for value, label in zip(counts, labels, strict=True):
        actual.setdefault(label, []).append(value)
    assert list(actual.values()) == [[value for value, *_ in group] for group in groups]


def test_accents_break_a_tie_for_the_standard_value():
    assert group_variants(["Muenchen", "München"], [2, 2], "City").preferences.argmax() == 1
