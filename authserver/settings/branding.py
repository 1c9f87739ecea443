"""The [branding] table."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from authserver.tomlfile import Section


def _colour(text: str) -> str:
    digits = text.lower().removeprefix("#")
    if not re.fullmatch(r"([0-9a-f]{3}){1,2}", digits):
        raise ValueError('must be a hexadecimal colour, such as "#f6821f".')
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


class Branding(Section):
    name: Annotated[str, Field(min_length=1, max_length=60)] = "authserver"
    logo: Path | None = None
    accent: Annotated[str, AfterValidator(_colour)] | None = None
    stylesheet: Path | None = None
    templates: Path | None = None
    client_logos: dict[str, Path] = {}
