"""Key and field detection for vendor tables from ERP systems, in several languages."""

import pytest

ROWS = [
    "0012100265;Menuiserie Chevalier SA;+33 1 48907460",
    "0012100227;Transports Girard SARL;",
    "0012100211;Vogel Bürobedarf AG;+49 89 3910759",
]
HEADERS = [
    "Code fournisseur;Raison sociale;Téléphone",
    "N° fournisseur;Dénomination sociale;Tél.",
    "LIFNR;NAME1;TELF1",
    "Lieferantennummer;Firmenname;Telefon",
    "Kreditor-Nr.;Firmierung;Tel.-Nr.",
    "Codice fornitore;Ragione sociale;Telefono",
    "Código de proveedor;Razón social;Tfno.",
    "Código do fornecedor;Razão social;Telefone",
    "Leveranciersnummer;Statutaire naam;Telefoonnummer",
    "Kod dostawcy;Nazwa firmy;Numer telefonu",
    "取引先コード;会社名;電話番号",
    "CardCode;CardName;Phone1",
    "Vendor No.;Legal Name;Phone No.",
]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("has_repeated_key", [False, True])
def test_vendor_number_is_never_a_phone(workspace, write_source, header, has_repeated_key):
    key, name, phone = header.split(";")
    path = write_source(
        "vendors.csv", "\n".join([header, *ROWS, *ROWS[: 2 * has_repeated_key], ""])
    )
    preview = workspace.sources.preview([path], preset="businesses")
    rules = preview.recipe.sources["vendors"]
    assert (rules.columns["company"], rules.columns["phone"]) == ([name], [phone])
    assert preview.files[0].key == (None if has_repeated_key else key)
