"""The machine endpoints. Each module lists its `ROUTES`, and may add fields to the `metadata` document."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType


@cache
def endpoint_modules() -> tuple[ModuleType, ...]:
    return tuple(
        importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    )
