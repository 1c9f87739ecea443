"""docs/limits.md gives the numbers that the source has."""

import importlib
import re
from functools import reduce

import pytest

from authserver.settings import Settings
from authserver.settings.limits import Rate
from authserver.tomlfile import Section
from tests.support.loopback import ROOT

ROWS = re.findall(r"^\|.+\| (.+) \|.*\| `([\w.]+)` \|$", (ROOT / "docs" / "limits.md").read_text(), re.M)
SETTINGS = Settings(issuer="https://auth.example.com")
UNITS = {"KB": 2**10, "MB": 2**20, "GB": 2**30, "minute": 60, "hour": 3600, "day": 86400}


def in_source(name):
    where, _, last = name.rpartition(".")
    if last.isupper():
        return getattr(importlib.import_module(f"authserver.{where}"), last)
    return reduce(getattr, name.split("."), SETTINGS)


def number(text):
    digits, _, unit = text.partition(" ")
    return int(digits.replace(",", "")) * UNITS.get(unit.removesuffix("s"), 1)


def rates(section, path=""):
    for name, value in section:
        if isinstance(value, Rate):
            yield path + name
        elif isinstance(value, Section):
            yield from rates(value, f"{path}{name}.")


@pytest.mark.parametrize(("stated", "name"), ROWS, ids=[name for _, name in ROWS])
def test_a_stated_limit_is_the_real_one(stated, name):
    value = in_source(name)
    expected = [value.count, value.seconds] if isinstance(value, Rate) else [value]
    assert [number(part) for part in stated.split(" in ")] == expected


def test_every_rate_and_public_maximum_is_stated():
    package = ROOT / "authserver"
    constants = {
        ".".join([*path.relative_to(package).with_suffix("").parts, name])
        for path in package.rglob("*.py")
        for name in re.findall(r"^(MAX_\w+(?= =)|\w+(?= = Rate\())", path.read_text(), re.M)
    }
    assert {*constants, *rates(SETTINGS)} - {name for _, name in ROWS} == set()
