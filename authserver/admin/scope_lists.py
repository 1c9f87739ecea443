"""Scope lists as admins type them: names and wildcards, separated by spaces or commas."""

from authserver.errors import UserError
from authserver.permissions.catalogue import Catalogue
from authserver.permissions.catalogue_file import check_patterns
from authserver.permissions.levels import Scopes, split_scopes

MAX_PATTERNS = 1000
MAX_LENGTH = 200


def read_scope_list(catalogue: Catalogue, text: str) -> Scopes:
    words = split_scopes(text.replace("\ufeff", ""))
    # A comma may also be part of a scope's name.
    return (words & catalogue.names) | split_scopes(" ".join(words - catalogue.names).replace(",", " "))


def check_scope_list(catalogue: Catalogue, where: str, patterns: Scopes) -> None:
    if len(patterns) > MAX_PATTERNS or any(len(it) > MAX_LENGTH for it in patterns):
        raise UserError(f"{where} takes up to {MAX_PATTERNS:,} entries of up to {MAX_LENGTH} characters.")
    try:
        check_patterns(where, sorted(patterns), catalogue.names)
    except ValueError as error:
        raise UserError(str(error)) from None
