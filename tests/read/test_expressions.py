import pytest

from tfmend.read.config.expressions import mentions


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('f(a.b[c.d].e, resource.g.h.0, "i.j", 1.5) # k.l', {"a b [c.d] e", "c d", "g h [0]"}),
        ('"${a.b} $${c.d} %{ if e.f }g.h%{ endif } ${f("${i.j} k.l")}"', {"a b", "e f", "i j"}),
        ('<<-EOT\n# ${a.b} c.d "\nEOT\n/* e.f ${g.h} */ i.j', {"a b", "i j"}),
        ("[f(x).a.b, !c.d, -e.f, [g...], {for k in h.i : k => j.k...}]", {"c d", "e f", "h i", "j k"}),
        ("(a\n.b[*].c\n) + d.e[f.g[0]].h", {"a b [*] c", "d e []", "f g [0]"}),
        ('a.b + "cut', {"a b"}),
    ],
)
def test_mentions_are_found_in_code_alone(source, expected):
    assert {" ".join(each) for each in mentions(source)} == expected
