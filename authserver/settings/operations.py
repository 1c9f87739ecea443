"""The [operations] table."""

from authserver.tomlfile import Section


class Operations(Section):
    pass
