"""Reads a TOML file into a pydantic model, with one message that names the file, the key and the cause."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from authserver.errors import UserError, did_you_mean

MAX_BYTES = 8 * 1024 * 1024
# What word processors and pasting leave behind. The parser gives only their position.
_LOOKALIKES = {
    **dict.fromkeys("“”‘’„", 'That is a curly quote. Use a straight one: ".'),
    "`": "That is a backtick. Leave out the fence of a Markdown code block.",
    "\u00a0": "That is a no-break space. Use a plain one.",
    "\ufeff": "That is a byte-order mark, which may only start a file.",
}
# For a choice of fixed words.
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Section(BaseModel):
    """A TOML table. An unknown key is an error, because a misspelt `deny` must not pass in silence."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if isinstance(table, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in known:
                    raise ValueError(f'"{key}" is not a known key.{did_you_mean(str(key), known)}')
        return table


S = TypeVar("S", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: the file is larger than {MAX_BYTES >> 20} MB.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: the file is not UTF-8. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: not valid TOML: {error}. {_hint(text, error)}".rstrip()) from None
    except ValueError:
        raise UserError(f"{path}: a number has too many digits.") from None
    except RecursionError:
        raise UserError(f"{path}: values are nested too deeply.") from None


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    at = re.search(r"line (\d+), column (\d+)\)$", str(error))
    return _LOOKALIKES.get(text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1], "") if at else ""


def validate(model: type[S], document: Mapping[str, Any], source: object) -> S:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            cause = "this key is required."
        elif first["type"] == "tuple_type":
            cause = 'this must be a list, such as ["a", "b"].'
        parts = (str(source), key_path(first["loc"]), cause)
        raise UserError(": ".join(part for part in parts if part)) from None


def key_path(parts: Iterable[int | str]) -> str:
    """A key as TOML spells it: `scopes."d1:write".implies[0]`."""
    path = ""
    for part in parts:
        if isinstance(part, int):
            path += f"[{part}]"
        elif part != "[key]":
            path += "." + (part if re.fullmatch(r"[\w-]+", part) else f'"{part}"')
    return path.removeprefix(".")
