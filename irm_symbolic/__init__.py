"""An exact theorem explorer for Invariant Risk Minimization."""

from irm_symbolic.api import CheckResult, ConditionalResult, check, conditional, load
from irm_symbolic.errors import ScenarioError
from irm_symbolic.model.scenario import Scenario

__all__ = ["CheckResult", "ConditionalResult", "Scenario", "ScenarioError", "check", "conditional", "load"]
