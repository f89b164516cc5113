import pytest


@pytest.fixture
def customers_directory(customers_excerpt, tmp_path):
    return customers_excerpt.copy_workspace(tmp_path / "customers")
