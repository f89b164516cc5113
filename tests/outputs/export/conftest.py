import pytest

from tests.outputs.export.test_exporter import SHOP


@pytest.fixture
def shop(open_harness_template):
    """The harness, with `SHOP` resolved."""
    return open_harness_template("shop", lambda harness: harness.load_and_resolve(shop=SHOP))
