"""authserver.toml. Each table of the file has a module here."""

from authserver.settings.file import Settings, load_settings

__all__ = ["Settings", "load_settings"]
