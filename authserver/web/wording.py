"""Counts, times and lengths of time, as people say them."""

from datetime import UTC, datetime

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: int) -> str:
    """To the nearest whole unit, so that a 90-day login does not end "in 89 days" a moment later."""
    unit, size = next((it for it in _UNITS if seconds >= it[1] * 0.99), _UNITS[-1])
    return counted(round(seconds / size), unit)


def relative_time(moment: int, now: int) -> str:
    if moment == now:
        return "just now"
    return f"in {duration(moment - now)}" if moment > now else f"{duration(now - moment)} ago"


def iso_time(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
