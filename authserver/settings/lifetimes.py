"""The [lifetimes] table, in seconds."""

from typing import Annotated

from pydantic import Field

from authserver.tomlfile import Section

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Seconds = Annotated[int, Field(ge=1, le=3650 * DAY)]


class Lifetimes(Section):
    access_token: Seconds = 15 * MINUTE
    authorization_code: Seconds = MINUTE
    device_code: Seconds = 10 * MINUTE
    consent_page: Seconds = 30 * MINUTE
    refresh_grace: Seconds = MINUTE
    task_token: Seconds = 8 * HOUR
    connection_idle: Seconds = 30 * DAY
    connection: Seconds = 90 * DAY
    browser_session: Seconds = 14 * DAY
    recent_sign_in: Seconds = 10 * MINUTE
