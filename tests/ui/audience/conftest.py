from tests.ui.entities.conftest import harness, open_harness, open_harness_template  # noqa: F401
