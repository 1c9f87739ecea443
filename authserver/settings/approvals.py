"""The [approvals] table."""

from authserver.tomlfile import Section


class Approvals(Section):
    pass
