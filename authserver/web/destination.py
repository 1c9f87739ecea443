"""Where a redirect URI leads, in words that a person can check."""

from urllib.parse import urlsplit

from authserver.urls import LOOPBACK_HOSTS


def destination(uri: str) -> str:
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        # Any app can claim a scheme, so what follows it proves nothing.
        return f"the app on this device that opens {parts.scheme}: links"
    return f"{parts.netloc} (this device)" if parts.hostname in LOOPBACK_HOSTS else parts.netloc
