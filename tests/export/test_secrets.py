import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_otel.export.content import CUT, fit, fit_json
from drift_otel.text.secrets import MARK, scrub

RANDOM = "Qw3rTy7uIo9pAs1dFg5hJk8lZx2cVb4n"
HEX = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
ISSUED = [
    *(
        prefix + RANDOM
        for prefix in ["sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "hf_", "AIza", "xoxb-1-2-", "tvly-"]
    ),
    *(prefix + RANDOM for prefix in ["jina_", "e2b_", "gsk_", "glpat-", "sk_live_"]),
    f"sk-or-v1-{HEX}",
    "AKIA" + "ABCDEFGH23456789",
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]
NAMED = [
    ('{"api_key": "%s", "n": 1}', "two words"),
    ('{"OPENROUTER_API_KEY":"%s"}', "abc"),
    ('{"apiKey" : "%s"}', HEX),
    ('{"key": "%s"}', HEX),
    ('{"password": "%s"}', "a\\\"b'c"),
    ('"{\\"client_secret\\": \\"%s\\"}"', "plain"),
    ("Settings(password='%s', port=1)", "hunter"),
    ("export HF_TOKEN=%s", "abcdef"),
    ("AWS_SECRET_ACCESS_KEY = %s", f"{RANDOM}/x+y"),
    ("x-api-key: %s\nAccept: */*", "abc123def"),
    ("Authorization: Basic %s", "YWRhOmh1bnRlcg=="),
    ("sent Bearer %s.", "abc123-def"),
    ("Cookie: %s\nHost: a", "sid=a1b2c3d4; theme=dark"),
    ("https://example.org/?q=kelp&key=%s&page=2", "abc"),
    ("https://example.org/f?X-Amz-Signature=%s", HEX),
    ("https://example.org/?next=a%%3Fapi_key%%3D%s", HEX),
    ("postgres://ada:%s@db/main", "p@ss"),
    ("https://%s@example.org/repo.git", RANDOM),
    ("https://hooks.slack.com/services/%s", f"T01/B02/{RANDOM}"),
    ("Incorrect API key provided: %s.", HEX),
    ("invalid token %s", "123e4567-e89b-42d3-a456-426614174000"),
    ("before\n%s\nafter", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nAb+/==\n-----END RSA PRIVATE KEY-----"),
]
PROSE = [
    "The secret: patience. The key: timing. Password: forgotten.",
    "The ring bearer carried bearer securities.",
    "https://example.org/news/sk-hynix-reports-record-q3-2025-profit-1234567",
    "A risk-adjusted-return-on-capital and a task-specific-fine-tuning.",
    '{"key": "population_2020_census", "max_tokens": 4096, "password": null, "author": "Ada Oakhollow"}',
    f"Commit {HEX} is at https://example.org:8080/people/@ada, or write to ada@example.org.",
    "Token: Ethereum. Signature: John Hancock. Pass: 3,528 m. 密码：很重要。",
]


@pytest.mark.parametrize("key", ISSUED)
@pytest.mark.parametrize("around", ["%s", "海 failed for '%s'.", '{"log": "line\\n%s"}', "a?b=%s&c"])
def test_a_key_is_known_by_its_issuer(key, around):
    assert scrub(around % key) == around % MARK


@pytest.mark.parametrize(("around", "secret"), NAMED)
def test_a_secret_is_known_by_its_name_and_only_it_goes(around, secret):
    assert scrub(around % secret) == around % MARK == scrub(around % MARK)


@pytest.mark.parametrize("text", PROSE)
def test_evidence_that_only_looks_similar_is_left_alone(text):
    assert scrub(text) == text


def test_a_key_in_the_environment_is_known_in_any_form(monkeypatch):
    monkeypatch.setenv("SERPER_API_KEY", HEX)
    assert scrub(f"GET /v1/{HEX}/search failed") == f"GET /v1/{MARK}/search failed"


@pytest.mark.parametrize(
    "unit", ["key:", 'password="', "sk-", "a-", "://a:", "eyJ.", "-----BEGIN ", "bearer ", "\\", ": "]
)
def test_repetitive_input_is_scrubbed_to_its_end(unit):
    assert RANDOM not in scrub(f"{unit * (50_000 // len(unit))}\n@ sk-{RANDOM}")


def test_a_cut_never_leaves_half_a_key():
    assert all("sk-" not in fit(f"{'.' * n} sk-{RANDOM} {'.' * 200}", 100) for n in range(50, 110))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=()), max_size=60), st.integers(1, 200), st.integers(500, 2000))
def test_text_and_messages_fit_their_limit_and_stay_valid(piece, times, most):
    text = piece * times
    fitted = fit(text, most)
    assert len(fitted.encode()) <= most and (fitted == scrub(text) or fitted.endswith(CUT))
    messages = fit_json([{"role": "user", "parts": [{"content": text}]}] * 3, most)
    assert len(messages.encode()) <= most and isinstance(json.loads(messages), list)
