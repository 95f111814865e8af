"""Secrets go, everything else stays. Key-shaped strings are built at run time."""

import json
import random
import string
from hashlib import sha256

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Scrub
from recalletta.redact import Redactor, make_scrub

redact = Redactor()
HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + "234567"


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def marker(edge, kind="RSA PRIVATE KEY"):
    return f"-----{edge} {kind}-----"


VENDORS = [
    ("age-key", "AGE-SECRET-KEY-1" + noise(58, UPPER)),
    ("anthropic-key", "sk-ant-api03-" + noise(93) + "AA"),
    ("aws-key", "AKIA" + noise(16, UPPER)),
    ("aws-key", "ASIA" + noise(16, UPPER)),
    ("azure-secret", "abc8Q~" + noise(34)),
    ("github-token", "ghp_" + noise(36)),
    ("github-token", f"github_pat_{noise(22)}_{noise(59)}"),
    ("gitlab-token", "glpat-" + noise(20)),
    ("gitlab-token", f"glpat-{noise(40)}.01.{noise(9, HEX)}"),
    ("google-key", "AIza" + noise(35)),
    ("google-key", "GOCSPX-" + noise(28)),
    ("google-key", "ya29." + noise(150)),
    ("huggingface-token", "hf_" + noise(34)),
    ("jwt", f"eyJ{noise(33)}.eyJ{noise(200)}.{noise(43)}"),
    ("npm-token", "npm_" + noise(36)),
    ("openai-key", "sk-proj-" + noise(120)),
    ("openai-key", "sk-" + noise(48)),
    ("pypi-token", "pypi-AgEI" + noise(150)),
    ("recalletta-key", "rcl_" + noise(16)),
    ("recalletta-key", f"rcl_{noise(20)}-_{noise(21)}"),
    ("sendgrid-key", f"SG.{noise(22)}.{noise(43)}"),
    ("slack-token", f"xoxb-{noise(12, string.digits)}-{noise(24)}"),
    ("stripe-key", "sk_live_" + noise(24)),
    ("stripe-key", "whsec_" + noise(32)),
    ("telegram-token", f"{noise(10, string.digits)}:AA{noise(33)}"),
    ("twilio-key", "SK" + noise(32, HEX)),
    ("vault-token", "hvs." + noise(90)),
    ("api-key", "dop_v1_" + noise(64, HEX)),
    ("api-key", "gsk_" + noise(52)),
    ("api-key", "dckr_pat_" + noise(27)),
]

# § marks the secret. These places call for a password, so even a plain word is one.
PASSWORD_PLACES = [
    "DB_PASSWORD=§",
    "export PGPASSWORD=§ && psql",
    "DB_PASS='§'",
    "first\\nDB_PASSWORD=§\\nsecond",
    "${DB_PASSWORD:-§}",
    "password: §\nuser: bob",
    "  POSTGRES_PASSWORD: §  # local",
    'password: "§"',
    "[db]\npassword = §\n",
    '{"user": "bob", "password": "§"}',
    '{\\"password\\": \\"§\\", \\"user\\": \\"bob\\"}',
    '{\\\\\\"password\\\\\\":\\\\\\"§\\\\\\"}',
    "connect(user='bob', password='§')",
    "config['password'] = b'§'",
    'password: str = "§"',
    'dbPassword := "§"',
    "'passwd' => '§',",
    "<password>§</password>",
    "- name: DB_PASSWORD\n  value: §\n",
    "login --password § --verbose",
    "login --db-password=§",
    "curl -s https://example.com -u bob:§",
    "curl --user 'bob:§' https://example.com",
    "mysql -u root -p§ shop",
    "sshpass -p § ssh example.com",
    "docker login -u bob -p § example.com",
    "redis-cli -h cache -a §",
    "postgres://bob:§@db.example.com:5432/shop",
    "redis://:§@cache",
    "https://example.com/login?user=bob&password=§&next=home",
    "Server=db;User Id=sa;Password=§;Initial Catalog=shop",
    "CREATE USER bob IDENTIFIED BY '§';",
    "ALTER ROLE bob WITH PASSWORD '§';",
    'the password is "§", I think',
]
TOKEN_PLACES = [
    "API_KEY=§",
    "OPENAI_KEY=§",
    "GITHUB_TOKEN_ALICE=§",
    "SECRET_KEY_BASE=§",
    "aws_secret_access_key = §",
    "aws configure set aws_secret_access_key §",
    "token: §",
    '{"client_secret":"§","id":1}',
    "//registry.example.com/:_authToken=§",
    "deploy --token=§",
    "deploy --api-key § now",
    "Authorization: Bearer §",
    "curl -H 'authorization: Basic §' example.com",
    '{"Authorization": "Token §"}',
    "Authorization: §",
    "send it as Bearer § please",
    "x-api-key: §",
    "Cookie: session=§",
    "Set-Cookie: sid=§; Path=/; SameSite=Lax; HttpOnly",
    "https://§@example.com/repo.git",
    "https://example.com/?access_token=§&page=2",
    "https://example.com/blob?sv=2024&sig=§",
    "AccountName=shop;AccountKey=§;EndpointSuffix=example.com",
    "https://hooks.slack.com/services/§",
    "https://discord.com/api/webhooks/123456/§",
    "my api key is §.",
]
KEPT = [
    f"commit {noise(40, HEX)}",
    f"cache_key: {noise(40, HEX)}",
    f"key: {noise(40, HEX)}",
    f"task-{noise(32, HEX)}",
    "key=123e4567-e89b-12d3-a456-426614174000",
    "PWD=/home/bob/src/app2",
    "PWD=/Volumes/Work2",
    "private_key: ~/.ssh/id_ed25519",
    "PASSWORD_FILE=/run/secrets/database1",
    "max_tokens=4096",
    "API_KEY=$API_KEY",
    'TOKEN="${TOKEN}"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "PASSWORD=$(cat file)",
    "API_KEY=<your-key>",
    "API_KEY=your-api-key-here",
    "API_KEY=\nDEBUG=1",
    "password: ********",
    'API_KEY=os.environ["X"]',
    'password = os.environ["X"]',
    "apiKey: process.env.API_KEY,",
    "token = self.next_token()",
    "self.password = password",
    "    password = value_of(form)",
    "    user, password = parts",
    "connect(password=password, token=token)",
    "connect(password=given)",
    "password: str",
    "password: Optional[str] = None",
    "password: string;",
    "private_key: Ed25519PrivateKey",
    "def f(token=None)",
    "key=lambda x: x",
    "if password == other:",
    'getpass("Password: ").strip()',
    'print("password: " + word + "!")',
    'PASSWORD_ENV = "DB_PASSWORD"',
    '{"password": "Enter your password"}',
    '{"key1": "value1", "token": "identifier"}',
    "secret_name: db",
    "id-token: write",
    "--- PASS: TestE2E_Checkpoints (1.2s)",
    "f(cookie, limit=420)",
    "The password is hashed, and the token is short-lived.",
    "The password is base64-encoded.",
    "A weak password: anything short will do.",
    "Use --password to set it, or --token TOKEN.",
    "INFO reset password duration_ms=45",
    "Bearer authentication and Basic authentication",
    "Authorization: Bearer $TOKEN",
    "Authorization: Bearer YOUR_TOKEN",
    "postgres://bob:${PASSWORD}@db/shop",
    "https://example.com:8080/@bob",
    "ssh://git@example.com:22/repo.git",
    "docker run -u 1000:1000 -p 80:80 image",
    "mysql -u root -p shop",
    "mkdir -p build",
    f"It starts with {marker('BEGIN')} and ends with {marker('END')}.",
    f"{marker('BEGIN', 'PUBLIC KEY')}\n{noise(64)}\n{marker('END', 'PUBLIC KEY')}",
    "naïve 日本語 \ud800",
    "",
]
BODY = [*(noise(64, seed=seed) for seed in range(5)), "Zm9v1w=="]
BLOCK = [marker("BEGIN"), *BODY, marker("END")]
LAYOUTS = {
    "plain": "\n".join,
    "windows": "\r\n".join,
    "one line": " ".join,
    "escaped": "\\n".join,
    "escaped twice": "\\\\n".join,
    "numbered": lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 9)),
    "arrows": lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 9)),
    "grep": lambda lines: "\n".join(f"a/my-id.pem-{n}-{line}" for n, line in enumerate(lines)),
    "diff": lambda lines: "\n".join(f"-{line}" for line in lines),
    "literals": lambda lines: " +\n".join(f'  "{line}\\n"' for line in lines),
}


@pytest.mark.parametrize(("label", "key"), VENDORS, ids=[label for label, _ in VENDORS])
@pytest.mark.parametrize("place", ["é § é", "TOKEN=§\n", '{"a": "x\\n§"}', "Bearer §"])
def test_vendor_keys_are_replaced_by_a_label(label, key, place):
    assert redact(place.replace("§", key)) == place.replace("§", f"[REDACTED:{label}]")


@pytest.mark.parametrize("place", PASSWORD_PLACES)
@pytest.mark.parametrize("password", ["swordfish", "hunter2", "Tr0ub4dor&3!", "p@ss#wörd9"])
def test_only_the_password_is_replaced(place, password):
    assert redact(place.replace("§", password)) == place.replace("§", "[REDACTED:password]")


@pytest.mark.parametrize("place", TOKEN_PLACES)
@pytest.mark.parametrize("token", [noise(32), noise(40, HEX), noise(900)], ids=len)
def test_only_the_token_is_replaced(place, token):
    before, after = place.split("§")
    expected = [f"{before}[REDACTED:{label}]{after}" for label in ("secret", "token", "cookie")]
    assert redact(before + token + after) in expected


@pytest.mark.parametrize(
    ("place", "password"),
    [
        ("my password is §.", "hunter2"),
        ("machine example.com login bob password §", "hunter2"),
        ("password: '§'", "correct horse battery staple"),
        ('password: "§"', 'a\\"b c'),
        ("password: §\n", "xK9[mP2$vL"),
        ("DB_PASSWORD=§", "password"),
        ("DB_PASSWORD=§", "q(rz#om3)U&M7=x"),
        ("DB_PASSWORD=§", "open.sesame"),
        ("POSTGRES_PASSWORD: §", "mysecretpassword"),
        ("password=§", "123456"),
        ("amqp://bob:§@queue", "ab/cd+ef=="),
    ],
)
def test_awkward_passwords_are_replaced_whole(place, password):
    assert redact(place.replace("§", password)) == place.replace("§", "[REDACTED:password]")


@pytest.mark.parametrize("text", KEPT, ids=ascii)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lines", [BLOCK, BLOCK[:-1], BLOCK[:-2]], ids=["whole", "open", "cut"])
def test_private_key_goes_and_the_prose_around_it_stays(layout, lines):
    result = redact(f"Here:\n{LAYOUTS[layout](lines)}\nThanks\nWhy does it fail?")
    assert result.count("[REDACTED:private-key]") == 1
    assert not any(line in result for line in BODY)
    assert result.startswith("Here:\n")
    assert result.endswith("\nThanks\nWhy does it fail?")


@pytest.mark.parametrize(
    "lines",
    [
        [marker("BEGIN", "OPENSSH PRIVATE KEY"), *BODY, marker("END", "OPENSSH PRIVATE KEY")],
        [marker("BEGIN", "PGP PRIVATE KEY BLOCK"), "Version: 2", "", *BODY, "=a1Bc"],
        [marker("BEGIN"), "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00", "", *BODY],
        [*BLOCK[:3], "[… 90 characters omitted …]", *BLOCK[3:]],
        BLOCK[1:],
        [
            *("PuTTY-User-Key-File-3: ssh-ed25519", "Encryption: none", "Comment: bob"),
            *("Public-Lines: 1", noise(60), "Private-Lines: 6", *BODY),
            f"Private-MAC: {noise(64, HEX)}",
        ],
    ],
    ids=["openssh", "pgp", "encrypted", "clipped", "no opening", "putty"],
)
def test_every_kind_of_private_key_is_removed(lines):
    assert redact("\n".join(["See", *lines, "Is it valid?"])) == (
        "See\n[REDACTED:private-key]\nIs it valid?"
    )


def test_json_stays_valid_around_a_private_key():
    result = redact(json.dumps({"private_key": "\n".join(BLOCK) + "\n", "id": 1}))
    assert json.loads(result) == {"private_key": "[REDACTED:private-key]\n", "id": 1}


@pytest.mark.parametrize("unit", ["a", "password=", "eyJ", "://a:", "Bearer ", marker("BEGIN")])
def test_a_secret_is_found_after_a_long_repetition(unit):
    text = unit * (200_000 // len(unit)) + "\n. DB_PASSWORD=hunter2"
    assert redact(text).endswith("DB_PASSWORD=[REDACTED:password]")


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"ACME-\d+", "é ACME-12, ACME-3", "é [REDACTED:custom], [REDACTED:custom]"),
        (r"(?i)(é)t(é)", "un ÉTÉ", "un [REDACTED:custom]"),
        (r"\d*", "né 42 ü", "né [REDACTED:custom] ü"),
        ("", "naïve", "naïve"),
        ("[A-Z]{4,}", "ACME [REDACTED:token]", "[REDACTED:custom] [REDACTED:token]"),
        (r"a\C", "aé!", "[REDACTED:custom]!"),
    ],
)
def test_user_patterns_are_applied(pattern, text, expected):
    assert Redactor([pattern])(text) == expected


@pytest.mark.parametrize("pattern", ["(open", "(?<=a)b", "[z-a]"])
def test_a_bad_pattern_is_explained_without_noise(pattern, capfd):
    with pytest.raises(RecallettaError, match=r"not valid: \w+"):
        Redactor([pattern])
    assert capfd.readouterr() == ("", "")


def test_a_scrub_travels_without_its_text():
    scrub = make_scrub("bluebird")
    wire = msgspec.json.encode(scrub)
    assert b"bluebird" not in wire
    assert scrub.digest == sha256(f"{scrub.id}bluebird".encode()).hexdigest()
    assert scrub.id != make_scrub("bluebird").id
    forget = Redactor(scrubs=[msgspec.json.decode(wire, type=Scrub)])
    assert forget("bluebeard bluebird!") == "bluebeard [REDACTED:forgotten]!"


def test_a_scrub_may_hold_a_secret_or_its_placeholder():
    text = "use password=hunter2 on the vault"
    for known in (text, redact(text)):
        result = Redactor(scrubs=[make_scrub(known)])(text)
        assert result == "[REDACTED:forgotten]"


@pytest.mark.parametrize("text", ["abc", "a" * 100_001, "REDACTED", "forgotten]"], ids=len)
def test_unusable_scrubs_are_refused(text):
    with pytest.raises(UsageError):
        make_scrub(text)


FRAGMENTS = [
    *("password", "TOKEN", "key", "Bearer ", "Cookie: ", "://", "curl -u ", "hunter2", noise(32)),
    *("[REDACTED:", "[REDACTED:password]", marker("BEGIN"), marker("END"), "\\n"),
    *"=: \n\"'\\@]",
]
surroundings = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=14).map("".join)


@given(surroundings, st.sampled_from(VENDORS), surroundings)
def test_a_planted_key_never_survives(before, vendor, after):
    assert vendor[1][-12:] not in redact(f"{before} {vendor[1]} {after}")


@given(surroundings, st.sampled_from(PASSWORD_PLACES), surroundings)
def test_a_planted_password_never_survives(before, place, after):
    line = place.replace("§", "tangerine42")
    assert "tangerine" not in redact(f"{before}\n{line}\n{after}")


@given(surroundings, st.sampled_from([r"\w+", r"\]\S", "^.", r"\s*", "[A-Z]+:", ".{9}"]))
def test_redacting_twice_changes_nothing(text, pattern):
    for redactor in (redact, Redactor([pattern], [make_scrub("]=: "), make_scrub("nter")])):
        once = redactor(text)
        assert redactor(once) == once


@given(surroundings, st.text("ab.\\^\né日😀", min_size=4, max_size=30), surroundings)
def test_a_forgotten_string_never_survives(before, text, after):
    assert text not in Redactor(scrubs=[make_scrub(text)])(before + text + after + text)


def test_a_megabyte_of_unbroken_letters_is_got_through():
    letters = noise(2**20, string.ascii_letters)
    assert redact(f"{letters} DB_PASSWORD=hunter2").endswith("DB_PASSWORD=[REDACTED:password]")
