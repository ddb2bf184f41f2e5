"""A number as a formula that sympy can typeset, and the plain text that goes with it."""

import re
from typing import Any

from irm_symbolic.exact.reals import Bounds, Infinity, Varying
from irm_symbolic.exact.sums import Sum
from irm_symbolic.publish.parts import Number
from irm_symbolic.report.numbers import beside_decimal, compact, decimal_text

_FORMULA, _FRACTION, _CROWDED, _IN_SYMBOLS = 40, 13, 7, 300


def _is_one_formula(text: str | None) -> bool:
    return text is not None and "Piecewise" not in text


def typeset(number: Number) -> tuple[Any | None, str]:
    """Sympy escapes no name, so a formula in any but plain ones stays text."""
    value = number.value
    if isinstance(value, Varying):
        expression = value.to_sympy() if len(repr(value)) <= _IN_SYMBOLS and _is_one_formula(value.text()) else None
        is_plain = expression is not None and all(
            re.fullmatch(r"[A-Za-z]+_?[0-9]*", s.name) for s in expression.free_symbols
        )
        return (expression, "") if is_plain else (None, beside_decimal(value))
    plain = beside_decimal(value, 0) if number.beside and not compact(value).startswith("~") else compact(value, 0)
    if isinstance(value, Bounds | Infinity) or (isinstance(value, Sum) and len(value.logs) > 3):
        return None, plain
    text, is_fraction = value.text() or "", isinstance(value, Sum) and value.rational is not None
    if (
        not 0 < len(text) <= (_FORMULA if not is_fraction else _FRACTION if number.beside else _CROWDED)
        or "CRootOf" in text
    ):
        return None, plain
    if text.lstrip("-").isdigit():
        return None, text
    sign = "≈" if plain.startswith("≈") else "="
    return value.to_sympy(), f" {sign} {decimal_text(value)}" * number.beside
