import unicodedata
from random import Random

import pytest

from tfmend.read.address import Address, parse_address

PIECES = [
    *"ab0 .:[]\"'\\$%{}\n\r\t`|&;*#<>!-=,",
    "${",
    "%{",
    "$${",
    "é",
    "日",
    "’",
    "\xa0",
    "\u200b",
    "\x1b",
    "😀",
    "\U000e0001",
    "module.",
]


def random_address(rng):
    def key():
        text = unicodedata.normalize("NFC", "".join(rng.choices(PIECES, k=rng.randrange(7))))
        return rng.choice([None, rng.randrange(1000), text, text, text])

    calls = [str(Address("", "module", f"m{depth}", key())) for depth in range(rng.randrange(3))]
    return Address(".".join(calls), "cloud_vm", "web-1", key())


def test_an_address_survives_printing_and_parsing():
    rng = Random(1)
    for _ in range(3000):
        address = random_address(rng)
        assert parse_address(str(address)) == address
        assert str(address).isprintable()


@pytest.mark.parametrize(
    ("key", "printed"),
    [
        (0, "[0]"),
        ("0", '["0"]'),
        ('a"\\\n', r'["a\"\\\n"]'),
        ("${x} %{y} $", '["$${x} %%{y} $"]'),
        ("é\xa0", r'["é\u00a0"]'),
    ],
)
def test_keys_print_as_the_engines_print_them(key, printed):
    assert str(Address("", "a", "b", key)) == f"a.b{printed}"


def test_spellings_of_one_module_key_are_one_address():
    assert parse_address(r'module.m["\u0061${"].a.b') == parse_address('module.m["a$${"].a.b')


def test_the_block_has_no_keys():
    assert parse_address('module.m["module.x."].module.n[1].a.b[2]').block == "module.m.module.n.a.b"


@pytest.mark.parametrize("text", ["", "a", "module.m", "a.b[x]", 'a.b["x]', r'a.b["\q"]', "a.b.c", "a.b[0][1]"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="not a"):
        parse_address(text)


def test_the_resource_prefix_is_optional():
    assert parse_address("module.m.resource.a.b[0]") == Address("module.m", "a", "b", 0)
