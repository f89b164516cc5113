"""Reloading a list neither repeats its statements nor loses a refusal."""

from erdesk.outputs.consent.retired_statements import RetiredLog

HEADER = "id,name,email,marketing_consent\n"
OTHER_ROW = "c1,Cy Dunn,cy@example.com,yes\n"


def test_a_repeated_refusal_is_kept_once_for_each_of_its_addresses(harness):
    for index, email in enumerate(["ann@old.example", *["ann@new.example"] * 3]):
        rows = f"a1,Ann Poe,{email},no\n{OTHER_ROW}d{index},Visitor {index},,\n"
        harness.workspace.load(harness.write("in/shop.csv", HEADER + rows), key="id")
    harness.load_and_resolve(
        shop=HEADER + OTHER_ROW,
        news=HEADER + "a2,Ann Poe,ann@old.example,yes\nb1,Bo Poe,ann@new.example,yes\n",
    )
    assert harness.export_audience() == "c"
    consent = harness.outputs._snapshot_cache.get_current().golden_builder.get_consent()
    assert consent.refusal_mask.sum() == 2


def reload_shop(harness, rows, header=HEADER):
    harness.load_and_resolve(shop=header + rows)


def get_consent(harness):
    return harness.outputs._snapshot_cache.get_current().golden_builder.get_consent()


def test_an_export_reads_no_retired_load_and_survives_a_damaged_cache(harness, monkeypatch):
    reload_shop(harness, "a1,Ann Poe,ann@example.com,no\n" + OTHER_ROW)
    reload_shop(harness, OTHER_ROW)
    reload_shop(harness, "a2,Ann Poe,ann@example.com,\nb1,Bo Poe,ann@example.com,yes\n" + OTHER_ROW)
    with monkeypatch.context() as patch:
        patch.delattr(RetiredLog, "add_load")
        assert harness.export_audience() == "c"
    [cache_path] = harness.workspace.directory.glob("cache/consent-*")
    cache_path.unlink()
    cache_path.write_bytes(b"damaged")
    harness.workspace.resolve()
    assert harness.export_audience() == "c"


def test_a_refusal_that_each_reload_dates_again_is_kept_in_two_versions(harness):
    header = "id,name,email,marketing_consent,consent_date\n"
    other_row = "b1,Bo Poe,ann@example.com,yes,2020-01-01\n"
    for month in 1, 2, 3, 4:
        rows = f"a1,Ann Poe,ann@example.com,no,2021-0{month}-15\n{other_row}"
        harness.workspace.load(harness.write("in/shop.csv", header + rows), key="id")
    reload_shop(harness, other_row, header)
    statements = get_consent(harness).statements.filter(get_consent(harness).refusal_mask)
    assert statements["date"].to_pylist() == ["2021-03-15", "2021-04-15"]
    assert harness.export_audience() == ""


def test_a_cached_ambiguous_date_follows_the_order_that_a_new_source_proves(harness):
    header = "id,name,email,marketing_consent,consent_date\n"
    harness.workspace.load(
        harness.write("in/shop.csv", header + "a1,Ann Poe,ann@example.com,no,03.04.2021\n"),
        key="id",
    )
    reload_shop(harness, "a2,Ann Poe,ann@example.com,yes,2021-03-20\n", header)
    [cache_path] = harness.workspace.directory.glob("cache/consent-*")
    inode = cache_path.stat().st_ino
    harness.load_and_resolve(news="id,name,joined\nb1,Bo Dunn,12/25/2020\n")
    assert cache_path.stat().st_ino != inode
    assert harness.export_audience() == ""
