"""An exact theorem explorer for Invariant Risk Minimization.

The names are imported on first use, so that `irm_symbolic.checker` runs without the engine or its dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irm_symbolic.api.building import build, dump
    from irm_symbolic.api.checking import CheckResult, ConditionalResult, check, conditional, load
    from irm_symbolic.api.comparing import Arena, Choice, CompareResult, NotApplicableError, Objective, compare
    from irm_symbolic.api.examples import ExamplesResult, examples
    from irm_symbolic.api.rechecking import RecheckResult, recheck
    from irm_symbolic.api.sampling import SampleResult, sample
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
    "ExamplesResult",
    "NotApplicableError",
    "Objective",
    "RecheckResult",
    "SampleResult",
    "Scenario",
    "ScenarioError",
    "SuggestResult",
    "SweepResult",
    "VerifyResult",
    "build",
    "check",
    "compare",
    "conditional",
    "counterexample",
    "dump",
    "examples",
    "load",
    "recheck",
    "sample",
    "suggest",
    "sweep",
    "verify",
]
_MODULES = (
    "rechecking",
    "checking",
    "building",
    "verifying",
    "comparing",
    "searching",
    "sweeping",
    "sampling",
    "examples",
)


def __getattr__(name: str) -> Any:
    paths = ("errors", *(f"api.{module}" for module in _MODULES)) if name in __all__ else ()
    modules = (import_module(f"{__name__}.{path}") for path in paths)
    for module in modules:
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
