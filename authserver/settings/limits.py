"""The [limits] table: how often something may be tried. The counts are shared by all workers and nodes."""

from typing import Annotated

from pydantic import Field

from authserver.settings.lifetimes import MINUTE, Seconds
from authserver.tomlfile import Section


class Rate(Section):
    count: Annotated[int, Field(ge=1, le=10**9)]
    seconds: Seconds


class Limits(Section):
    sign_in_per_user_and_address: Rate = Rate(count=10, seconds=5 * MINUTE)
    sign_in_per_user: Rate = Rate(count=50, seconds=5 * MINUTE)
    sign_in_per_address: Rate = Rate(count=100, seconds=5 * MINUTE)
    code_entry_per_user: Rate = Rate(count=10, seconds=5 * MINUTE)
    code_entry_per_address: Rate = Rate(count=50, seconds=5 * MINUTE)
    authorization_per_address: Rate = Rate(count=300, seconds=MINUTE)
    authorization_overall: Rate = Rate(count=3000, seconds=MINUTE)
