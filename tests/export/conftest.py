from tests.live.conftest import seen  # noqa: F401
