import pytest

from drift_otel import judges


@pytest.fixture(scope="session")
def local():
    """It downloads its models on first use."""
    return judges.create("local")
