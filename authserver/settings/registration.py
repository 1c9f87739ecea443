"""The [registration] table: bounds on clients that register themselves. The catalogue says where they may."""

from typing import Annotated

from pydantic import Field

from authserver.settings.lifetimes import DAY, MINUTE, Seconds
from authserver.settings.limits import Rate
from authserver.tomlfile import Section


class Registration(Section):
    per_address: Rate = Rate(count=30, seconds=10 * MINUTE)
    overall: Rate = Rate(count=600, seconds=MINUTE)
    fetches_per_address: Rate = Rate(count=20, seconds=MINUTE)
    assertions_per_address: Rate = Rate(count=600, seconds=MINUTE)
    max_unused: Annotated[int, Field(ge=1, le=10**6)] = 10_000
    unused_lifetime: Seconds = 7 * DAY
