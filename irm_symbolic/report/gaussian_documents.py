"""The parts of a JSON document that only a Gaussian model has."""

from collections.abc import Sequence

from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.linear import AffinePredictor, Regression
from irm_symbolic.report.numbers import quantity
from irm_symbolic.report.trees import Tree


def affine_tree(predictor: AffinePredictor, axes: Sequence[str]) -> Tree:
    """With several coordinates of Y, each has its own intercept and coefficients under `coordinates`."""
    parts = [_form(predictor.numbers(k), predictor.inputs) for k in range(len(axes))]
    forms = parts[0] if len(parts) == 1 else {"coordinates": dict(zip(axes, parts, strict=True))}
    return {**forms, "free_directions": [_form(column, predictor.inputs) for column in predictor.free.T]}


def regression_tree(law: Regression, axes: Sequence[str]) -> Tree:
    tree = affine_tree(law.mean, axes)
    if law.covariance is None:
        return {**tree, "log_odds_of": axes[0]}
    if len(axes) == 1:
        return {**tree, "variance": quantity(law.covariance[0, 0])}
    rows = (dict(zip(axes, map(quantity, row), strict=True)) for row in law.covariance)
    return {**tree, "covariance": dict(zip(axes, rows, strict=True))}


def _form(numbers: Sequence[object] | Array, inputs: Sequence[str]) -> Tree:
    intercept, *slopes = map(quantity, numbers)  # type: ignore[arg-type]
    return {"intercept": intercept, "coefficients": dict(zip(inputs, slopes, strict=True))}
