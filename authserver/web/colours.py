"""Turns the operator's accent colour into one that can be read, on a light page and on a dark one."""

from colorsys import hls_to_rgb, rgb_to_hls

# The least helpful backgrounds that static/base.css puts behind accent-coloured text.
LIGHT_BACKGROUND = "#e9ebef"
DARK_BACKGROUND = "#2b2e35"
MIN_CONTRAST = 4.5  # WCAG 2.2, success criterion 1.4.3


def contrast(one: str, other: str) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def readable_on(background: str, colour: str) -> str:
    """The colour itself if it is readable, or else the nearest shade of it that is."""
    hue, lightness, saturation = rgb_to_hls(*_channels(colour))
    step = -0.01 if _luminance(background) > 0.5 else 0.01
    while contrast(colour, background) < MIN_CONTRAST:
        lightness = min(1.0, max(0.0, lightness + step))
        colour = "#" + bytes(round(it * 255) for it in hls_to_rgb(hue, lightness, saturation)).hex()
    return colour


def _channels(colour: str) -> list[float]:
    return [it / 255 for it in bytes.fromhex(colour.removeprefix("#"))]


def _luminance(colour: str) -> float:
    red, green, blue = (
        it / 12.92 if it <= 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in _channels(colour)
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
