import pytest

from e2e.backend import Backend
from e2e.programs import Auditor


@pytest.fixture
def backend():
    with Backend() as started:
        yield started


@pytest.fixture(scope="session")
def shared_backend():
    with Backend() as started:
        yield started


@pytest.fixture(scope="session")
def auditor(tmp_path_factory, shared_backend):
    """One auditor for the tests that leave it as they found it. It exports to `shared_backend`."""
    options = ["--quiet-period", "0.1", "--root", "invoke_agent behind-a-gateway"]
    with Auditor(tmp_path_factory.mktemp("serve"), shared_backend.url, *options) as started:
        yield started
