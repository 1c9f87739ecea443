"""The [registration] table."""

from authserver.tomlfile import Section


class Registration(Section):
    pass
