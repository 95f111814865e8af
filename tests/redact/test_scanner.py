"""Secrets go from the settings that they usually stand in, however a tool prints those.

Key-shaped strings are built at run time. In a place, § marks the secret.
"""

import json
import random
import re
import string
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.redact import Redactor

redact = Redactor()
HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + string.digits


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def each_line(template):
    def lay_out(text):
        lines = enumerate(text.split("\n"), 98)
        return "\n".join(template.format(number, line) for number, line in lines)

    return lay_out


LAYOUTS = {
    "plain": str,
    "cat -n": each_line("{:6}\t{}"),
    "read tool": each_line("{:6}→{}"),
    "grep": each_line("deploy/app.yaml:{}:{}"),
    "grep context": each_line("deploy/app.yaml-{}-{}"),
    "added": each_line("+{1}"),
    "removed": each_line("-{1}"),
    "windows": lambda text: text.replace("\n", "\r\n"),
    "json": lambda text: json.dumps({"output": text}, ensure_ascii=False),
}
PLACES = [
    # Name and value apart
    "env:\n  - name: MAIL_PASSWORD\n    value: §\n  - name: PORT\n    value: eighty",
    "env:\n  - value: §\n    name: MAIL_PASSWORD",
    '{\n  "ParameterKey": "AdminPassword",\n  "ParameterValue": "§"\n}',
    '{\n  "Name": "/shop/mail",\n  "Type": "SecureString",\n  "Value": "§"\n}',
    "<name>mail.password</name>\n<value>§</value>",
    '<add key="MailPassword" value="§" />',
    'const clientSecret =\n  "§";',
    "Your password:\n\n```\n§\n```",
    "mail:\n  password: >-\n    §\n  host: relay1",
    "api_keys:\n  - §",
    'API_KEYS = ["§", "§"]',
    # Kubernetes and Terraform
    "kind: Secret\nmetadata:\n  name: shop2\ndata:\n  url: §\n  mail: §\ntype: Opaque",
    "apiVersion: v1\ndata:\n  url: §\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  zone: west1",
    'kind: Secret\nstringData:\n  url: "§"',
    '{\n  "apiVersion": "v1",\n  "data": {\n    "url": "§"\n  },\n  "kind": "Secret"\n}',
    "kubectl create secret generic shop --from-literal=user=bob --from-literal=mail=§",
    'variable "mail_password" {\n  type    = string\n  default = "§"\n}',
    '"mail": {\n  "sensitive": true,\n  "value": "§"\n}',
    'resource "random_password" "mail" {\n  length = 20\n  result = "§"\n}',
    '  ~ password = "§" -> "§"',
    # Markdown, tables and prose
    "- **Admin password:** §",
    "`MAIL_TOKEN`: `§`",
    "| `MAIL_PASSWORD` | § | for the relay |",
    "| Host | Password | Owner |\n|---|---|---|\n| a1 | none | bob |\n| b2 | § | eve |",
    " id | password\n----+---------\n  7 | §",
    "login,password,role\nbob,§,admin",
    "HOST   PASSWORD\nrelay  §",
    "The password for the mail relay is §.",
    "Sign in with bob@example.com / §",
    "Use § as the password.",
    "Contraseña: §",
    # Code
    'os.getenv("MAIL_PASSWORD", "§")',
    "process.env.MAIL_TOKEN ?? '§'",
    "define( 'NONCE_SALT',   '§' );",
    'parser.add_argument("--password", type=str, default="§")',
    'password: str = Field(default="§")',
    'pool.setPassword("§");',
    'get(url, auth=("bob", "§"))',
    'jwt.sign(claims, "§")',
    '#define WIFI_PASSWORD "§"',
    # Settings files and connection strings
    "db.example.com:5432:*:bob:§",
    "machine example.com\n  login bob\n  password §",
    "requirepass §",
    "PresharedKey = §",
    "bob:§@tcp(db:3306)/shop",
    "jdbc:oracle:thin:bob/§@db:1521:shop",
    'connect("bob/§@db.example.com/shop")',
    "ENV MAIL_PASSWORD §",
    "DEVOPS_PAT=§",
    "HASHID_SALT=§",
    "MAIL_PASSWORD_BACKUP=§",
    # Commands
    "sqlplus -s bob/§@shop",
    "sqlcmd -S db -U sa -P §",
    "az login -u bob -p § --tenant shop",
    "ldapsearch -x -w § -b dc=shop",
    "openssl rsa -in a.pem -passin pass:§",
    "keytool -list -storepass §",
    "htpasswd -bc users bob §",
    "smbclient //files/shop -U bob%§",
    "gh secret set MAIL --body §",
    "echo § | podman login --password-stdin example.com",
    "echo 'bob:§' | chpasswd",
    "curl -b 'sid=§' example.com",
    "publish -k § shop.zip",
    "INSERT INTO users (id, password, role) VALUES (1, '§', 'admin1');",
]
KEPT = [
    "env:\n  - name: MAIL_PASSWORD\n    valueFrom:\n      key: mail\n  - name: A\n    value: plain",
    'variable "password" {\n  type = string\n}\nvariable "zone" {\n  default = "west1"\n}',
    "kind: Secret\nmetadata:\n  name: shop2\n---\nkind: Other\ndata:\n  zone: west1",
    "password:\n  type: string\n  minLength: 12",
    "Password:\nAuthentication failed",
    "| password | varchar(128) | not null |",
    "| Token | Meaning |\n|---|---|\n| NUMBER | digits |",
    "grep -E 'API_KEY|sk-[A-Za-z0-9]' notes",
    "**Password:** required",
    'columns = ["password", "created_at"]',
    'os.getenv("TOKEN_FILE", "token2.json")',
    'HEX_PAT = "[0-9A-Fa-f]{1,4}"',
    'SERVER_AUTH = Oid("1.3.6.1.5.5.7.3.1")',
    "SALT_ROUNDS=10",
    'mnemonic = "jmp"',
    '"resetPassword": "Reset it",',
    'errors.password = "Too weak"',
    '"password": "Passwort"',
    'const REFRESH_TOKEN_KEY = "refresh";',
    "OPENAI_API_KEY=sk-...",
    "ENV PASSWORD_FILE /run/secrets/mail",
    "--- PASS: TestOpen_NotAGitRepo (0.01s)",
    f"fix auth {noise(40, HEX)}",
    f"Public key: {noise(43)}=",
    "arn:aws:logs:*:*:group:shop2024a",
    "2001:db8:1234:abcd:ef01:a1b2",
    "go get example.com/aws/s3v2@main/client",
    "user:password@tcp(host)/name",
    f"cache-key-{noise(32, HEX)}",
    "psql -U bob -p 5432",
    "git checkout -b size=large",
    'echo "$PASSWORD" | docker login --password-stdin',
    "re_compile_every_pattern_before_the_first_use",
    "tls.crt: " + b64encode(b"-----BEGIN CERTIFICATE-----\n" + b"MIIB" * 20).decode(),
]
VENDOR_KEYS = [
    *(prefix + noise(64, HEX) for prefix in ("xkeysib-", "pul-", "sqp_", "shippo_live_")),
    *(prefix + noise(44) for prefix in ("pscale_pw_", "fo1_", "dp.st.dev.", "figd_", "secret_")),
    *(prefix + noise(110) for prefix in ("AKCp", "nvapi-", "EAAM", "fm2_", "HRKU-AA")),
    "NRAK-" + noise(27, UPPER),
    "LTAI" + noise(20),
    "key-" + noise(32, HEX),
    f"{noise(32, HEX)}-us7",
    f"pat{noise(14)}.{noise(64, HEX)}",
    f"{noise(14)}.atlasv1.{noise(67)}",
    f"MT{noise(24)}.{noise(6)}.{noise(38)}",
    b64encode(f"-----BEGIN EC PRIVATE KEY-----\n{noise(64)}".encode()).decode(),
]
WORDS = "gravel orchid tenant yellow bamboo fiscal muffin sketch anchor ladder puzzle cement"


def marked(text):
    """Return the redacted text with § for each label."""
    return re.sub(r"\[REDACTED:[a-z-]+\]", "§", redact(text))


@pytest.mark.parametrize("place", PLACES, ids=ascii)
def test_only_the_secret_goes_however_a_tool_prints_it(place):
    for name, layout in LAYOUTS.items():
        text = layout(f"Output\n{place}\nDone\n")
        for secret in noise(20), noise(33):
            assert marked(text.replace("§", secret)) == text, name


@pytest.mark.parametrize("text", KEPT, ids=ascii)
def test_look_alikes_are_kept_however_a_tool_prints_them(text):
    for name, layout in LAYOUTS.items():
        assert redact(layout(text)) == layout(text), name


@pytest.mark.parametrize("key", VENDOR_KEYS, ids=lambda key: key[:6])
def test_a_vendors_key_needs_no_name(key):
    assert marked(f"try {key} instead") == "try § instead"


@pytest.mark.parametrize(
    "place", ["DB_PASSWORD=§", "DB_PASSWORD='§'", "password: §", "bob:§@tcp(db)/shop"]
)
@pytest.mark.parametrize(
    "password", ["$qWzRtkLmXvBn", "%sT7qLx9!vKd", "Kq(7x)Lm2zP", "{zR4kQ}w9Xb", "Zx9^kk<2Lq"]
)
def test_symbols_do_not_make_a_password_read_as_code(place, password):
    assert marked(place.replace("§", password)) == place


def test_an_unquoted_password_goes_on_after_an_apostrophe():
    assert marked("DB_PASSWORD=rock'nroll7") == "DB_PASSWORD=§"


@pytest.mark.parametrize("place", ["MNEMONIC=§", 'Wallet.fromPhrase("§")', "Seed phrase:\n§"])
def test_a_recovery_phrase_goes_whole(place):
    assert marked(place.replace("§", WORDS)) == place


def test_every_line_of_a_block_scalar_goes():
    text = "signing_key: |\n  §\n  §\nport: 80"
    assert marked(text.replace("§", "+" + noise(40))) == text


def test_every_row_of_a_long_table_goes_and_other_secrets_in_it_too():
    text = "host,password,note\n" + "relay,§,API_KEY=§\n" * 2000
    assert marked(text.replace("§", noise(20))) == text


fragments = st.sampled_from([*PLACES, *KEPT]).map(lambda text: text.replace("§", noise(20)))


@given(st.lists(st.tuples(fragments, st.sampled_from(["", " ", "\n", "\\n"])), max_size=5))
def test_redacting_mixed_settings_twice_changes_nothing(parts):
    once = redact("".join(text + joint for text, joint in parts))
    assert redact(once) == once


@given(fragments, st.integers(0, 80), st.text(max_size=3), st.sampled_from(list(LAYOUTS.values())))
def test_damaged_settings_are_redacted_to_a_stable_text(text, cut, insert, layout):
    for damaged in text[:cut] + insert, insert + text[cut:], text[:cut] + insert + text[cut:]:
        once = redact(layout(damaged))
        assert redact(once) == once


def test_a_variable_after_the_word_token_keeps_its_name():
    text = "the token DB_PASSWORD=" + "7Kq" * 12
    assert Redactor()(text) == "the token DB_PASSWORD=[REDACTED:password]"


def test_an_arn_names_a_secret_and_a_log_gives_one():
    arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop/api-Xy7kQp"
    assert Redactor()(arn) == arn
    log = "the password is generated for admin@db: "
    assert Redactor()(log + "pearK47x-118") == log + "[REDACTED:password]"


def test_a_salt_may_begin_with_a_space():
    salt = " q|;{R7x+Nt!eY@FJ#e$Ag%Yz^QJ&jO*If(P)k-3_m=Zw[8]t<Lc>u~B/n?9Hd"
    assert (
        Redactor()(f"define('AUTH_SALT', '{salt}');") == "define('AUTH_SALT', '[REDACTED:secret]');"
    )
