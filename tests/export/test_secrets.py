import json
from urllib.parse import quote_plus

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
    ("postgres://ada:%s@db/main", "tide/Pool+9"),
    ("DB_PASS=%s next", "wr@sse&co;(7)x"),
    ("Server=db;Password=%s;User Id=ada", "a&b(c"),
    ("mail:\n  password: %s\n  port: 25", "limpet"),
    ("smtp_password: %s", "limpet"),
    ("Password: %s", "tern#42"),
    ('{"token": "%s"}', "ab12cd34e"),
    ("secret=%s", "tern42tern"),
    ("<user>ada</user><password>%s</password>", "limpet shell"),
    ("deploy --password %s --force", "tern42"),
    ('deploy --api-key "%s"', "limpet"),
    ("curl -s -u ada:%s https://example.org", "limpet"),
    ("mysql -u ada -p%s shop", "limpet"),
    ('{"name": "DB_PASSWORD", "value": "%s"}', "limpet"),
    ("[('Authorization', '%s')]", "Basic YWRhOmh1bnRlcg=="),
    ("| password | %s |", "tern42tern"),
    ("Your temporary password is %s.", "Tern!4242"),
    ("The key %s was refused", "aB3/dE6+gH9/jK2mN5/pQ8sT1"),
    ('{"key": "%s"}', "aB3/dE6+gH9/jK2mN5/pQ8sT1"),
    *(
        (around, secret)
        for secret in ("Tern!4242", RANDOM)
        for around in (
            "**Password:** `%s`",
            "**Password**: `%s`",
            "- **Password:** %s\n- **User:** ada",
            "__Password__: *%s*",
            "**Password:** **%s**.",
            "`api_key`: `%s`",
            "`API_KEY` = `%s`",
            "`--password` `%s`",
            "The password is **`%s`**.",
            "The `password` is ` %s `.",
            "The password is:\n```\n%s\n```",
            "**Password:**\n\n~~~text\n%s\n~~~\n",
            '{"text": "The password is:\\n```\\n%s\\n```"}',
            "| **Password** | `%s` |",
            "**Passwort**: `%s`",
            "**密码**：`%s`",
        )
    ),
    ("Set `API_KEY` to `%s`.", RANDOM),
    ("`db_password`: `%s`", "limpet"),
    ("**Authorization:** `Basic %s`", "YWRhOmh1bnRlcg=="),
    ("before\n%s\nafter", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nAb+/==\n-----END RSA PRIVATE KEY-----"),
]
PROSE = [
    "**Password:** forgotten. **Key:** timing. The `password` is **required**. Pass `--password` to set one.",
    "- `db_password`: The password of the database.\n- `api_key`: `str`\n  **password**: optional",
    "Change the password:\n```\npython3 manage.py\n```",
    "**Password:** ********\nServer2024",
    "The secret: patience. The key: timing. Password: forgotten.",
    "The ring bearer carried bearer securities.",
    "https://example.org/news/sk-hynix-reports-record-q3-2025-profit-1234567",
    "A risk-adjusted-return-on-capital and a task-specific-fine-tuning.",
    '{"key": "population_2020_census", "max_tokens": 4096, "password": null, "author": "Ada Oakhollow"}',
    f"Commit {HEX} is at https://example.org:8080/people/@ada, or write to ada@example.org.",
    "The password is required. A password is 12-character text. Pass --password to set one. The password is SHA-256.",
    "Use the --token option. <key>Name</key> The key is C-sharp. A password reset takes 24 hours.",
    '["password", "username"] | password | string | The secret was 1984. The passenger pass is B42.',
    "See https://example.org:8080/a/b?to=ada@example.org, then run mysql -p or curl -u $USER:$PASS.",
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
    ("name", "value"),
    [
        ("MAIL_PASSWORD", "tern7tern"),
        ("PGPASSWORD", "gull42"),
        ("STORE_SECRET_ACCESS_KEY", "tide/Pool9+Rock/limpet"),
        ("VAULT_PASSPHRASE", "four grey seals asleep"),
        ("DB_PASS", 'quo"te\\d&pässe'),
        ("SECRET_KEY_BASE", "onlylettersinthisone"),
        ("search_api_key_2", "a.b.c-12345"),
    ],
)
@pytest.mark.parametrize("spell", [str, lambda value: json.dumps(value)[1:-1], quote_plus])
def test_a_credential_in_the_environment_needs_no_shape(monkeypatch, name, value, spell):
    monkeypatch.setenv(name, value)
    assert scrub(f"Tried {spell(value)} twice.") == f"Tried {MARK} twice."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgres://ada:tern%217tern@db/shop"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "team=a,x-api-key=tern!7tern"),
        ("SEARCH_KEYS", "gull42gull,tern!7tern"),
    ],
)
def test_a_credential_inside_a_variable_is_known(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert scrub("Tried tern!7tern twice.") == f"Tried {MARK} twice."


def test_a_rotated_key_is_known_at_once(monkeypatch):
    for value in ("tern7tern", "gull8gull"):
        monkeypatch.setenv("MAIL_PASSWORD", value)
        assert scrub(f"Tried {value}.") == f"Tried {MARK}."


def test_a_variable_that_holds_an_ordinary_word_eats_no_prose(monkeypatch, tmp_path):
    settings = {"POSTGRES_PASSWORD": "postgres", "SORT_KEY": "created_at", "X_PASSWORD": "password", "A_TOKEN": "2025"}
    for name, value in {**settings, "TLS_KEY": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    prose = f"In 2025 the postgres table in {tmp_path} was sorted by created_at."
    assert scrub(prose) == prose and scrub("Reset your password.") == "Reset your password."
    assert scrub("Login with postgres failed.") == f"Login with {MARK} failed."


@pytest.mark.parametrize(
    "unit",
    [
        "curl -",
        "password is ",
        "--key ",
        "key:",
        "**key**: `",
        "`password`=`a",
        "key\n```\n",
        "key*",
        'password="',
        "sk-",
        "a-",
        "://a:",
        "eyJ.",
        "-----BEGIN ",
        "bearer ",
        "\\",
        ": ",
    ],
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


@pytest.mark.parametrize("name", ["pw", "Passwort", "KENNWORT", "mot de passe", "senha", "wachtwoord", "contraseña"])
@pytest.mark.parametrize("sign", [":", " = ", '": "', '\\":\\"', "："])
def test_a_password_under_another_name_goes_whatever_the_sign(name, sign):
    assert "Kelp4ever" not in scrub(f"It is worth knowing. {name}{sign}Kelp4ever")


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("Call it with `api_key=%s`.", "YOUR_KEY_HERE1"),
        ("Use `a`, (`password=%s`), then `b`.", "tern42"),
        ("Send `Cookie: %s` with each call.", "sid=a1b2c3d4; theme=dark"),
        ("Run `mysql -u ada -p%s`.", "limpet"),
        ("Run **`deploy --password %s`**: it is quick.", "tern42"),
        ("Set `pw=%s`.", "Kelp4ever"),
        ('{"text": "Set `api_key=%s`."}', "tern42"),
        ("Set ``password=%s``.", "tern`42"),
        ("Set `password=%s`.", "tern`42"),
        ("Set `password=%s --force`.", "tern42`!"),
        ("password=%s", "tern`42"),
        ("password=%s", "tern42`!"),
        ("Run `f()`, with password=%s now", "tern42`."),
        ('`x {"password": "%s"}', "tern42` a"),
        ("`postgres://ada:%s@db/main", "tern42`"),
    ],
)
def test_a_code_span_keeps_its_closing_backtick_and_a_secret_none_of_its_own(around, secret):
    assert scrub(around % secret) == around % MARK == scrub(around % MARK)


def test_a_secret_after_a_code_span_goes_too():
    assert scrub("`Cookie: sid=a1b2c3d4` or `pwd=x`, not `pwd=`.") == f"`Cookie: {MARK}` or `pwd={MARK}`, not `pwd=`."


@pytest.mark.parametrize("name", ["Password:", "**Password:**", "**Password**:", "passphrase ="])
def test_a_password_with_spaces_in_a_code_span_goes_whole(name):
    assert scrub(f"{name} `blue heron 4471`. Keep it.") == f"{name} `[secret]`. Keep it."
