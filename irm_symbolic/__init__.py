"""An exact theorem explorer for Invariant Risk Minimization.

The names are imported on first use, so that `irm_symbolic.checker` runs without the engine or its dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irm_symbolic.api import (
        CheckResult,
        ConditionalResult,
        RecheckResult,
        VerifyResult,
        check,
        conditional,
        load,
        recheck,
        verify,
    )
    from irm_symbolic.errors import ScenarioError
    from irm_symbolic.model.scenario import Scenario

__all__ = [
    "CheckResult",
    "ConditionalResult",
    "RecheckResult",
    "Scenario",
    "ScenarioError",
    "VerifyResult",
    "check",
    "conditional",
    "load",
    "recheck",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("irm_symbolic.api"), name)


def __dir__() -> list[str]:
    return __all__
