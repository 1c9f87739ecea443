"""Ways in which frameworks let a request claim another method than the one that was matched."""

import re
from urllib.parse import unquote_to_bytes

from authserver.gateway.call import Call, bad_request
from authserver.guard import Refusal

_HEADER = re.compile(rb"x.(http.)?method(.override)?")
# PHP reads a dot or a space in a field's name as an underscore, and drops leading spaces.
_FIELD = re.compile(rb"(\A|[&;])[ +]{0,64}[_.]method(\[|\x00|=)", re.IGNORECASE)
_PART = re.compile(rb"""name\*?\s{0,8}=\s{0,8}(["']|[\w-]{1,20}'\w{0,20}')?[_.]method\b""", re.IGNORECASE)


def refuse_in_head(call: Call) -> None:
    for name, _ in call.scope["headers"]:
        if _HEADER.fullmatch(name):
            raise _refusal(f"the header {name.decode()}")
    refuse_in_form(call.scope["query_string"])


def refuse_in_form(form: bytes) -> None:
    if form and _FIELD.search(unquote_to_bytes(form)):
        raise _refusal("a _method field")


def refuse_in_multipart(data: bytes) -> None:
    if _PART.search(data):
        raise _refusal("a _method field")


def _refusal(what: str) -> Refusal:
    return bad_request(
        f"The request has {what}, which could change its method. Send the real method instead."
    )
