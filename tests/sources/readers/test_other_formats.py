"""JSON, vCard, SQLite, DuckDB and archives."""

import gc
import gzip
import io
import json
import sqlite3
import tarfile
import tempfile
import zipfile
from contextlib import closing

import duckdb
import pytest

from erdesk.errors import SourceError
from erdesk.sources.readers import ReadOptions, archive, read_table

PEOPLE_CSV = "id,name,email\n01,Ann Lee,ann@x.example\n02,Bo Diaz,bo@x.example\n"
PEOPLE = [
    {"id": "01", "name": "Ann Lee", "email": "ann@x.example"},
    {"id": "02", "name": "Bo Diaz", "email": "bo@x.example"},
]
PEOPLE_LINES = "\n".join(map(json.dumps, PEOPLE))
CARD = "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:{}\r\nEND:VCARD\r\n"


@pytest.fixture
def read_data(tmp_path):
    def read_data(data, name="file", **options):
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_table(path, ReadOptions(**options))

    return read_data


def build_zip(entries):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in entries.items():
            file.writestr(name, content)
    return data.getvalue()


def list_filled_cells(table):
    rows = table.cells.to_pylist()
    return [{name: text for name, text in row.items() if text} for row in rows]


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(PEOPLE),
        f"```json\n{json.dumps(PEOPLE, indent=2)}\n```\n",
        f"// exported 2020-01-06\n{PEOPLE_LINES}",
        json.dumps(PEOPLE, indent=2).replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff\n{PEOPLE_LINES}\n\n\x1a",
        PEOPLE_LINES.replace("\n", "\r"),
        "".join(json.dumps(person, indent=1) for person in PEOPLE),
        "\n".join(json.dumps([person]) for person in PEOPLE),
        json.dumps({"total": 2, "result": {"records": PEOPLE}}),
        json.dumps([list(PEOPLE[0]), *(list(person.values()) for person in PEOPLE)]),
        gzip.compress(PEOPLE_LINES.encode()),
        gzip.compress(PEOPLE_CSV.encode()),
        build_zip({"export/people.csv": PEOPLE_CSV, "__MACOSX/._people.csv": "\0", "README": ""}),
        build_zip({"people.csv.gz": gzip.compress(PEOPLE_CSV.encode()), "about.json": '{"v": 2}'}),
    ],
    ids=lambda _: "",
)
def test_every_form_of_one_table_gives_the_same_cells(read_data, data):
    assert read_data(data).cells.to_pylist() == PEOPLE


def test_json_keeps_numbers_and_flattens_nested_values(read_data):
    table = read_data(
        '{"id": 12345678901234567890123, "price": 1.50, "zip": "02134", "size": 1e3, "ok": true,'
        ' "name": {"first": "Zo\\u00eb", "last": null}, "tags": ["a", null, 7], "x": 1, "x": 2,'
        ' "phones": [{"number": "555 0100"}, {"number": "555 0101"}]}\n\n{"late": NaN, "id": -0}'
    )
    assert list_filled_cells(table) == [
        {"id": "12345678901234567890123", "price": "1.50", "zip": "02134", "size": "1e3"}
        | {"ok": "true", "name.first": "Zoë", "tags": "a; 7", "x": "1; 2"}
        | {"phones.number": "555 0100; 555 0101"},
        {"id": "-0"},
    ]
    assert table.line_numbers.tolist() == [1, 3]


def test_a_name_in_only_the_last_record_is_a_column(read_data):
    records = [{"id": number} for number in range(9000)] + [{"opt_out": True}]
    assert read_data(json.dumps(records)).cells.to_pylist()[-1] == {"id": "", "opt_out": "true"}


def test_vcards_of_each_version(read_data):
    table = read_data(
        b"BEGIN:VCARD\r\nVERSION:2.1\r\n"
        b"N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=BC=\r\nller;J=C3=BCrgen;;;\r\n"
        b"TEL;HOME:030 1234\r\nTEL;CELL;PREF:0171 555\r\nTEL;WORK;FAX:030 9\r\n"
        b"PHOTO;ENCODING=BASE64;JPEG:/9j/4AAQ\r\nSkZJRg==\r\n\r\nEND:VCARD\r\n"
        b"BEGIN:VCARD\nVERSION:3.0\nFN:Ren\xc3\n \xa9e Roy\\, PhD\nORG:Fern\\; Sons;Sales\n"
        b"item1.EMAIL;type=INTERNET:r@x.example\nEMAIL:roy@y.example\n"
        b"ADR;TYPE=home:;Flat 2;1 Elm St;Salem;MA;01970;US\nADR:;;9 Oak Rd;Reno;;;\n"
        b"BDAY;X-APPLE-OMIT-YEAR=1604:1604-03-04\nNOTE:one\\ntwo\nEND:VCARD\n"
        b'begin:vcard\nVERSION:4.0\nUID:007\nFN:Bo\nTEL;VALUE=uri;TYPE="voice,work":tel:+1-555\n'
        b"X-TIER:gold\nend:vcard\n"
        b"BEGIN:VCARD\nVERSION:4.0\nKIND:group\nFN:Friends\nEND:VCARD\n"
    )
    assert list_filled_cells(table) == [
        {"Last name": "Müller", "First name": "Jürgen", "Phone": "0171 555; 030 1234"}
        | {"Phone type": "cell; home", "Fax": "030 9"},
        {"Full name": "Renée Roy, PhD", "Company": "Fern; Sons", "Department": "Sales"}
        | {"Email": "r@x.example; roy@y.example", "Address line 2": "Flat 2", "Street": "1 Elm St"}
        | {"City": "Salem", "Region": "MA", "Postcode": "01970", "Country": "US"}
        | {"Other addresses": "9 Oak Rd, Reno", "Birth date": "--03-04", "Note": "one\ntwo"},
        {"UID": "007", "Full name": "Bo", "Phone": "+1-555", "Phone type": "work"}
        | {"X-TIER": "gold"},
    ]
    assert table.line_numbers.tolist() == [1, 12, 24]
    assert table.notes == [
        "file has a group of contacts on line 31: left out.",
        "file has 1 attachment, such as photos: left out.",
    ]


@pytest.mark.parametrize(
    "data",
    [
        CARD.format("Łukasz").encode("utf-16"),
        CARD.format("Łukasz").replace("FN", "FN;CHARSET=windows-1250").encode("cp1250"),
        CARD.format("=A3ukasz").replace("FN", "FN;QUOTED-PRINTABLE;CHARSET=ISO-8859-2"),
        "\ufeff\n" + CARD.format("Łukasz ").replace("\r\n", "\r"),
    ],
    ids=lambda _: "",
)
def test_vcard_encodings(read_data, data):
    assert list_filled_cells(read_data(data)) == [{"Full name": "Łukasz"}]


@pytest.mark.parametrize(
    ("version", "line", "expected"),
    [
        ("2.1", r"NOTE:\\files\new, CORP\nancy", {"Note": r"\\files\new, CORP\nancy"}),
        ("3.0", r"NOTE:\\files\new", {"Note": "\\files\new"}),
        ("2.1", r"ORG:Fern\; Sons;R\D", {"Company": "Fern; Sons", "Department": r"R\D"}),
        ("2.1", "ORG;QUOTED-PRINTABLE:Fern=3B Sons", {"Company": "Fern; Sons"}),
        ("2.1", "ORG;QUOTED-PRINTABLE:Fern=5C=3B Sons", {"Company": "Fern; Sons"}),
        ("2.1", "NOTE;QUOTED-PRINTABLE:a=3Bb=5Cn", {"Note": r"a;b\n"}),
        ("2.1", "ADR;QUOTED-PRINTABLE:;;1 Elm=3b A;Reno", {"Street": "1 Elm; A", "City": "Reno"}),
        ("2.1", "N;QUOTED-PRINTABLE:Roy=3BAnn", {"Last name": "Roy", "First name": "Ann"}),
    ],
)
def test_vcard_escapes_follow_the_version(read_data, version, line, expected):
    table = read_data(f"BEGIN:VCARD\nVERSION:{version}\n{line}\nEND:VCARD\n")
    assert list_filled_cells(table) == [expected]


def test_a_zip_of_single_cards_is_one_table(read_data):
    data = build_zip({f"{name}.vcf": CARD.format(name) for name in ("Ann", "Bo")})
    assert read_data(data).cells.to_pydict() == {"Full name": ["Ann", "Bo"]}


def build_tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as file:
        file.addfile(tarfile.TarInfo("a.csv"))
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[{"a": 1},\n{"a": 2,}]', r"line 2, is not valid JSON: .*\(entry 2\)"),
        ('[{"a": 1},\n{"a": 2}', "line 2, is not valid JSON: expected a comma or . after entry 2"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}', "line 2, is not valid JSON"),
        ('{"a": 1}\n{"a": "b', "line 2, is not valid JSON: unterminated string"),
        ('[{"a": 1},\n{"a": 2}]\nx', "line 3, .* follows the end"),
        ('[{"a": 1}, {"a": "\\ud800"}]', "entry 2, has half of a surrogate pair"),
        ('{"a": 1}\n{"a":' + "[" * 200 + "]" * 200 + "}", "line 2, is nested more than"),
        ('{"name": {"0": "Ann", "1": "Bo"}}', "one JSON object, with “name”, and no array"),
        ("[]", "is empty"),
        (CARD.format("A") + "BEGIN:VCARD\nFN:B\n" + CARD.format("C"), "line 5, .* no END:VCARD"),
        (CARD.format("A\nno colon"), "line 4, is not a vCard property"),
        (CARD.format("A") + "FN:B", "line 5, is outside"),
        (b"SQLite format 3\0" + bytes(200), "not a readable SQLite database"),
        (bytes(8) + b"DUCK" + bytes(200), "not a readable DuckDB database"),
        (gzip.compress(PEOPLE_CSV.encode())[:-9], "could not be unpacked"),
        (build_zip({"a.csv": PEOPLE_CSV, "b.json": '[{"a"'}), r"file \[b.json\], line 1"),
        (build_zip({"a.pdf": "%PDF-1.7"}), r"\[a.pdf\] is a PDF"),
        (build_zip({"a.zip": build_zip({"a.csv": PEOPLE_CSV})}), "archive within an archive"),
        (build_zip({"word/document.xml": "", "[Content_Types].xml": ""}), "is a Word document"),
        (build_zip({}), "holds no files"),
        (build_tar(), "is a tar archive"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_damaged_and_unsupported_files_are_refused_with_their_location(read_data, data, message):
    with pytest.raises(SourceError, match=message):
        read_data(data)


@pytest.mark.parametrize(
    ("name", "text"), [("a.jsonl", PEOPLE_LINES[9:]), ("a.vcf", "Ann\n" + CARD.format("Bo"))]
)
def test_a_damaged_first_line_is_not_read_as_csv(read_data, name, text):
    with pytest.raises(SourceError, match=f"{name}, line 1, is not"):
        read_data(text, name)


def test_unpacked_size_is_limited_and_temporary_files_are_removed(read_data, monkeypatch, tmp_path):
    monkeypatch.setattr(archive, "MAX_UNCOMPRESSED_BYTES", 100)
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    assert len(read_data(build_zip({"../../a.csv": PEOPLE_CSV})).cells) == 2
    assert not list(temporary_directory.iterdir())
    for data in gzip.compress(bytes(101)), build_zip({"a.csv": PEOPLE_CSV, "b.csv": PEOPLE_CSV}):
        with pytest.raises(SourceError, match="unpacks to over"):
            read_data(data)
    gc.collect()
    assert not list(temporary_directory.iterdir())


def test_sqlite_table_is_read_as_stored_and_the_file_is_untouched(tmp_path):
    path = tmp_path / "crm #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            pragma journal_mode = wal;
            create table "my ""people"" list" (id, name, email);
            insert into "my ""people"" list" values
                ('007', 'Ann', null), (9007199254740993, 2.5, x'00ff'), (4.0, '', '');
            create table log (at, event); insert into log values (1, 'start');""")
    content = path.read_bytes()
    table = read_table(path)
    assert table.cells.to_pydict() == {
        "id": ["007", "9007199254740993", "4"],
        "name": ["Ann", "2.5", ""],
        "email": ["", "00ff", ""],
    }
    assert read_table(path, ReadOptions("LOG")).cells.column_names == ["at", "event"]
    with pytest.raises(SourceError, match=r"has no table “x”\. Its tables are “log” and"):
        read_table(path, ReadOptions("x"))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


def test_duckdb_table_keeps_its_values_also_in_an_archive(tmp_path, read_data):
    with duckdb.connect(path := tmp_path / "crm.duckdb") as connection:
        connection.execute("""
            create schema sales;
            create table sales.people as select '007' as id, (2::hugeint << 100) + 1 as number,
                date '1985-03-04' as born, ['a', 'b'] as tags, null::text as note""")
    content = path.read_bytes()
    expected = [
        {"id": "007", "number": str(2**101 + 1), "born": "1985-03-04", "tags": "a; b", "note": ""}
    ]
    assert read_table(path, ReadOptions("sales.people")).cells.to_pylist() == expected
    assert path.read_bytes() == content
    data = build_zip({"crm.duckdb": content})
    assert read_data(data, sheet="sales.people").cells.to_pylist() == expected


def test_archives_load_reload_and_fail_like_their_files(workspace, tmp_path, read_export):
    entries = {
        "people.csv": PEOPLE_CSV.replace("\n0", ",yes\n0", 2).replace("l,yes", "l,opt_in", 1),
        "lists/unsubscribed.csv": "email\nann@x.example\n",
        "leads.jsonl": '{"name": {"first": "Bo", "last": "Diaz"}, "emails": ["bo@x.example"]}',
        "empty.csv": "",
    }
    (path := tmp_path / "export.zip").write_bytes(build_zip(entries))
    (gzip_path := tmp_path / "phone.vcf.gz").write_bytes(
        gzip.compress(CARD.format("Cy Fox").encode())
    )
    report = workspace.load(path, gzip_path)
    assert sorted(load.source for load in report.loads) == [
        "leads",
        "people",
        "phone",
        "unsubscribed",
    ]
    assert any("also holds “empty.csv”" in note for note in report.notes)
    assert workspace.recipe.read().sources["leads"].columns == {
        "first_name": ["name.first"],
        "last_name": ["name.last"],
        "email": ["emails"],
    }
    entries["people.csv"] += "03,Di Orr,di@x.example,yes\n"
    path.write_bytes(build_zip(entries))
    [load] = workspace.load(path).loads
    assert (load.source, load.changes.new, load.changes.unchanged) == ("people", 1, 2)

    loads = workspace.sources.list_loads()
    path.write_bytes(build_zip(entries | {"leads.jsonl": '{"name": '}))
    with pytest.raises(SourceError, match=r"export.zip \[leads.jsonl\], line 1"):
        workspace.load(path)
    assert workspace.sources.list_loads() == loads
    workspace.resolve()
    workspace.export(tmp_path / "out", only="audience")
    assert [row["email"] for row in read_export(tmp_path / "out/audience.csv")] == ["di@x.example"]
