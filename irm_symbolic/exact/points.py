"""The rational points of some ranges, simplest first."""

from collections.abc import Iterator, Sequence
from itertools import count, islice, product

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.boxes import Point, Range

_SHORT = 100


def simple_points(ranges: Sequence[Range]) -> Iterator[Point]:
    """By the largest denominator, then by size. On a long range, how far a number lies out counts too."""
    known: list[list[fmpq]] = [[] for _ in ranges]
    for height in count(1):
        checkpoint()
        fresh = [_new_numbers(span, height) for span in ranges]
        parts = (
            product(*known[:k], fresh[k], *(a + b for a, b in zip(known[k + 1 :], fresh[k + 1 :], strict=True)))
            for k in range(len(ranges))
        )
        points = [point for part in parts for point in islice(part, limits.SIMPLE_POINTS)]
        yield from sorted(points, key=lambda point: (sum(x.q + abs(x.p) for x in point), [x < 0 for x in point]))
        known = [old + new for old, new in zip(known, fresh, strict=True)]


def _new_numbers(span: Range, height: int) -> list[fmpq]:
    """Those of the range that first appear at this height."""
    low, high = (fmpq(0) if end is None else end for end in (span.low, span.high))
    anchor = low if low > 0 else min(high, fmpq(0))
    is_short = span.low is not None and span.high is not None and span.high - span.low <= _SHORT
    reach, found = _SHORT if is_short else height, []
    for q in [height] if is_short else range(1, height + 1):
        low = anchor - reach if span.low is None else max(span.low, anchor - reach)
        high = anchor + reach if span.high is None else min(span.high, anchor + reach)
        numbers = (fmpq(p, q) for p in range(int((low * q).ceil()), int((high * q).floor()) + 1))
        found += [x for x in numbers if x.q == q and x in span and (q == height or abs(x - anchor) > height - 1)]
    return found
