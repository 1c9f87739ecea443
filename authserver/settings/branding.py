"""The [branding] table."""

from authserver.tomlfile import Section


class Branding(Section):
    pass
