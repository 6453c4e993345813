import pytest

from deepcli.app.safety import sandbox_status


@pytest.fixture(scope="session")
def sandbox():
    """Skips a test on a machine where the sandbox does not work."""
    works, reason = sandbox_status()
    if not works:
        pytest.skip(reason)
