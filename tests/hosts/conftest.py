from tests.live.conftest import held, seen  # noqa: F401
