"""An exact theorem explorer for Invariant Risk Minimization.

The names are imported on first use, so that `irm_symbolic.checker` runs without the engine or its dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irm_symbolic.api.checking import CheckResult, ConditionalResult, check, conditional, load
    from irm_symbolic.api.comparing import Arena, Choice, CompareResult, NotApplicableError, Objective, compare
    from irm_symbolic.api.rechecking import RecheckResult, recheck
    from irm_symbolic.api.searching import CounterexampleResult, SuggestResult, counterexample, suggest
    from irm_symbolic.api.sweeping import SweepResult, sweep
    from irm_symbolic.api.verifying import VerifyResult, verify
    from irm_symbolic.errors import ScenarioError
    from irm_symbolic.model.scenario import Scenario

__all__ = [
    "Arena",
    "CheckResult",
    "Choice",
    "CompareResult",
    "ConditionalResult",
    "CounterexampleResult",
    "NotApplicableError",
    "Objective",
    "RecheckResult",
    "Scenario",
    "ScenarioError",
    "SuggestResult",
    "SweepResult",
    "VerifyResult",
    "check",
    "compare",
    "conditional",
    "counterexample",
    "load",
    "recheck",
    "suggest",
    "sweep",
    "verify",
]
_MODULES = (
    "errors",
    "api.rechecking",
    "api.checking",
    "api.verifying",
    "api.searching",
    "api.sweeping",
    "api.comparing",
)


def __getattr__(name: str) -> Any:
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES if name in __all__)
    for module in modules:
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
