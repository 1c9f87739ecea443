"""The [login] table."""

from authserver.tomlfile import Section


class Login(Section):
    pass
