"""Made-up secrets, in the spellings that errors give them."""

import base64
import html
import json
import random
import re
import shlex
import textwrap
from itertools import product
from urllib.parse import quote, quote_plus

import pytest

from tfmend.failures.explain import MAX_MESSAGE
from tfmend.failures.masking.masker import MASK, Masker
from tfmend.failures.masking.shapes import without_tokens

SECRETS = [
    "plum&<custard>/tart",
    'plum "custard" it\'s\\new',
    "plum+${custard}%{tart}",
    "plum%41&amp;\\u0026custard",
    "plüm\tcustard🍮tart",
    "пароль-от-базы",
    "!@#$%&*()-=~",
]


def go_json(text):
    return re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def in_base64(head, encode=base64.b64encode):
    return lambda text: encode((head + text).encode()).decode()


ENCODINGS = {
    "plain": str,
    "json": json.dumps,
    "go json": go_json,
    "php json": lambda text: json.dumps(text).replace("/", "\\/"),
    "go %+q": ascii,
    "hcl": lambda text: json.dumps(text, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{"),
    "bytes": lambda text: repr(text.encode())[1:],
    "octal": lambda text: "".join(chr(b) if 31 < b < 127 and b != 92 else f"\\{b:03o}" for b in text.encode()),
    "url": lambda text: quote(text, safe=""),
    "url path": quote,
    "form": quote_plus,
    "html": html.escape,
    "xml": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "shell": shlex.quote,
    "sql": lambda text: text.replace("'", "''"),
    "base64": in_base64(""),
    "base64 + 1": in_base64("a"),
    "base64 + 2": in_base64("a:"),
    "base64url": in_base64("", base64.urlsafe_b64encode),
    "hex": lambda text: text.encode().hex(),
}


def is_hidden(secret, spelling):
    """Quotes, padding and what was encoded along with the secret may stay."""
    shown = re.fullmatch(rf"refused: (.*){re.escape(MASK)}(.*) \(400\)", Masker([secret])(f"refused: {spelling} (400)"))
    return bool(shown) and len(shown[1] + shown[2]) <= len(spelling) - len(secret)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_in_each_encoding(encoding):
    assert [secret for secret in SECRETS if not is_hidden(secret, ENCODINGS[encoding](secret))] == []


@pytest.mark.parametrize("outer", ENCODINGS)
def test_encodings_nest(outer):
    pairs = product(SECRETS, ENCODINGS)
    assert [(s, inner) for s, inner in pairs if not is_hidden(s, ENCODINGS[outer](ENCODINGS[inner](s)))] == []


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("plum&custard", r'{"body":"{\"pw\":\"plum\\u0026custard\"}"}', r'{"body":"{\"pw\":\"#\"}"}'),
        ("plum%scustard", "bad plum%!s(MISSING)custard here", "bad # here"),
        ("plum custard", "bad plum\\ custard here", "bad # here"),
        ("plum-pie", "[]byte{0x70, 0x6c, 0x75, 0x6d, 0x2d, 0x70, 0x69, 0x65}", "[]byte{#}"),
        ("plum-custard", "bad cGx1bS1j dXN0YXJk here", "bad # here"),
        ("cGx1bS1jdXN0YXJk", "bad plum-custard here", "bad # here"),
        ("nine-plums", "in C:\\nine-plums", "in C:\\#"),
        ("plum-custard-tart", "bad 'plum-custa...' here", "bad '#...' here"),
        ("plu\u0308m-custard", "bad plüm-custard", "bad #"),
        ("plum", "plum plumber %22plum%22", "# plumber %22#%22"),
        ({"a": ["plum-custard", 90210, 80, True]}, "plum-custard 90210 80 true", "# # 80 true"),
        ("first line\nsecond line", "bad second line here", "bad # here"),
        ("first line\nError: plum", "plum", "#"),
        ("first line\n> 12:00:00 plum-custard", "bad plum-custard", "bad #"),
        ("kind: cluster\npassword: custard", "the cluster refused custard", "the cluster refused #"),
        ("redis://app:plum%26custard@cache", "cache refused plum&custard", "cache refused #"),
        ("Server=db;Pwd=plum-custard;", "db refused plum-custard", "db refused #"),
    ],
)
def test_only_the_secret_is_masked(secret, text, shown):
    assert Masker([secret])(text) == shown.replace("#", MASK)


def test_secrets_that_overlap_leave_nothing():
    assert Masker(["plum-custard", "custard-tart", "plum-c"])("a plum-custard-tart b") == f"a {MASK} b"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("?sig=plum-custard&sv=1", "?sig=#&sv=1"),
        ('{"password": "plum and custard", "a": 1}', '{"password": "#", "a": 1}'),
        (r"{\"password\":\"plum-custard\"}", r"{\"password\":\"#\"}"),
        ('api_key = "plum-custard"', 'api_key = "#"'),
        ("body token%3Dplum-custard%26a", "body token%3D#%26a"),
        ("Authorization: Bearer plum-custard", "Authorization: Bearer #"),
        ("Authorization: Basic YXBwOnBsdW0=", "Authorization: Basic #"),
        ("bad eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln here", "bad # here"),
        ("-----BEGIN EC PRIVATE KEY----- cGx1 bQ== -----END", "#-----END"),
    ],
)
def test_text_shaped_like_a_secret(text, shown):
    assert Masker([])(text) == shown.replace("#", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "reading secret: AccessDenied: the Bearer token has expired, and Basic authentication is off",
        "creating arn:aws:iam::111122223333:role/other at 100%: C:\\new &c; \\ud800 %ff &#0; \ud800",
        "",
    ],
)
def test_ordinary_errors_stay_whole(text):
    assert Masker(["arn:aws:iam::111122223333:role/deploy", "", " ", "q", "true"])(text) == text


@pytest.mark.parametrize("encoding", ["plain", "url", "base64"])
def test_a_secret_across_the_cut_does_not_show_in_part(encoding):
    secret = "&".join(random.Random(1).choices("QWXZ", k=700))
    mask, spelling = Masker([secret]), ENCODINGS[encoding](secret)
    for room in range(1, 40):
        lead = "." * (100 - room)
        assert mask.excerpt(lead + spelling + " " + "." * 9000, 100).strip(".= ") == MASK


def test_the_reason_after_a_long_secret_is_shown(story):
    secret = "\n".join(textwrap.wrap(random.Random(1).randbytes(4000).hex(), 64))
    story.resource("cloud_vm.a", ["update"], before={"hidden": secret}).updating("cloud_vm.a")
    (failure,) = story.error("cloud_vm.a", f"the key {secret} has expired" + " and so on" * 5000).report()["failures"]

    assert failure["message"] == (f"the key {MASK} has expired" + " and so on" * 100)[: MAX_MESSAGE - 3] + "..."


def test_a_programs_output_loses_whatever_looks_like_a_key():
    output = "cannot post to https://hooks.example.com/T0/B0/xYz12 with 0123456789abcdef0123 as deployment-bot-2"
    assert without_tokens(output, "*") == "cannot post to https://hooks.example.com/* with * as deployment-bot-2"
