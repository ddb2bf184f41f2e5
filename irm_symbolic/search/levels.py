"""The scenarios of a search in the order of "smallest", and all those of one level, up to symmetry."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, combinations_with_replacement, islice, permutations, product
from math import comb, prod

from irm_symbolic.budget import checkpoint
from irm_symbolic.search.instances import Domain, Instance, Layout, Table
from irm_symbolic.search.options import Options

_RAW_FOR_EACH_KEPT = 12


@dataclass(frozen=True)
class Level:
    """The scenarios with one layout, so many training domains, and just this largest denominator."""

    layout: Layout
    domains: int
    denominator: int

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.layout.size, self.domains, self.denominator


def levels(options: Options) -> Iterator[Level]:
    for size in range(2, options.max_size + 1):
        layouts = list(_layouts(size, options))
        for domains, denominator in product(range(1, options.max_domains + 1), range(1, options.max_denominator + 1)):
            yield from (Level(layout, domains, denominator) for layout in layouts)


def _layouts(size: int, options: Options) -> Iterator[Layout]:
    """X has two points or more. Within X₁ or X₂, the variables are in rising order of size."""
    splits = (
        [(0, [(0,) * (size - 1)])]
        if options.is_gaussian
        else [(y, list(_factorings(size // y))) for y in range(2, size // 2 + 1) if size % y == 0]
    )
    for labels, factorings in splits:
        for sizes in factorings:
            for count in reversed(range(len(sizes) + 1)) if options.domains == "stable" else [len(sizes)]:
                for before in dict.fromkeys(combinations(sizes, count)):
                    after = list(sizes)
                    for taken in before:
                        after.remove(taken)
                    yield from (
                        Layout((*before, labels, *after), count, options.domains, cap) for cap in _caps(before, options)
                    )


def _caps(stable: tuple[int, ...], options: Options) -> list[int | None]:
    """Where the class is narrowed, just the bounds that leave the projection on X₁ out."""
    if not options.narrows:
        return [None]
    return list(range(len(stable)) if options.features == "subsets" else range(1, prod(stable)))


def _factorings(points: int, least: int = 2) -> Iterator[tuple[int, ...]]:
    if points == 1:
        yield ()
    for first in range(least, points + 1):
        if points % first == 0:
            yield from ((first, *rest) for rest in _factorings(points // first, first))


def every_instance(level: Level, options: Options, up_to_symmetry: bool) -> list[Instance] | None:
    """None if they are too many. The symmetries relabel values, reorder domains, or test on a training domain."""
    layout, room, found = level.layout, _RAW_FOR_EACH_KEPT * options.exhaust, list[Instance]()
    shared = [v for v in range(len(layout.sizes)) if layout.is_shared(v)]
    if layout.is_real and len(layout.rows(0, 0, level.denominator)) ** (len(layout.sizes) ** 2 // 2) > room:
        return None
    for kernel in _tables(layout, shared[0], level.denominator, None) if shared else [None]:
        checkpoint()
        domains = list(islice(_domains(layout, level.denominator, kernel, ()), room + 1))
        extras: list[tuple[Domain, ...]] = [()] * (layout.domains != "box") + [
            (domain,) for domain in domains if layout.domains != "stable"
        ]
        ordered = level.domains if not up_to_symmetry else int(layout.domains == "box")
        others = level.domains - ordered
        if (room := room - len(domains) ** ordered * comb(len(domains) + others - 1, others) * len(extras) - 1) < 0:
            return None
        parts = product(product(domains, repeat=ordered), combinations_with_replacement(domains, others), extras)
        for instance in (Instance(layout, first + rest, extra) for first, rest, extra in parts):
            is_idle = up_to_symmetry and layout.domains == "listed" and any(d in instance.train for d in instance.extra)
            found += [instance] * (instance.denominator == level.denominator and not is_idle)
    kept = list(islice(_up_to_relabelling(found, options) if up_to_symmetry else found, options.exhaust + 1))
    return [instance.filled() for instance in kept] if len(kept) <= options.exhaust else None


def _domains(layout: Layout, most: int, kernel: Table | None, start: Domain) -> Iterator[Domain]:
    variable = len(start)
    if variable == len(layout.sizes):
        yield start
        return
    tables = [kernel] if kernel and layout.is_shared(variable) else _tables(layout, variable, most, start)
    for table in tables:
        yield from _domains(layout, most, kernel, (*start, table))


def _tables(layout: Layout, variable: int, most: int, earlier: Domain | None) -> Iterator[Table]:
    """A row that no mass reaches is left empty. On a box, the domains between the ends can reach it."""
    reached = [True] * layout.height(variable)
    if earlier is not None and not layout.is_real and layout.domains != "box":
        reached = [True]
        for table, size in zip(earlier, layout.sizes, strict=False):
            reached = [flag and bool(row[k]) for flag, row in zip(reached, table, strict=True) for k in range(size)]
    return product(*(layout.rows(variable, k, most) if flag else [()] for k, flag in enumerate(reached)))


def _up_to_relabelling(instances: list[Instance], options: Options) -> Iterator[Instance]:
    """A linear class sees the values of X as numbers, and square loss and the mean see those of Y."""
    if not instances or instances[0].layout.is_real:
        yield from instances
        return
    layout, seen = instances[0].layout, set[object]()
    orders = [list(permutations(range(size))) if size < 5 else [tuple(range(size))] for size in layout.sizes]
    for variable, size in enumerate(layout.sizes):
        if variable == layout.target and (options.loss == "square" or options.invariance == "mean"):
            orders[variable] = [tuple(range(size)), tuple(reversed(range(size)))]
        elif variable != layout.target and "linear" in options.features:
            orders[variable] = [tuple(range(size))]
    for instance in instances:
        if _key(instance, instance.domains) not in seen:
            checkpoint()
            seen |= {
                _key(instance, [_relabelled(layout, d, order) for d in instance.domains]) for order in product(*orders)
            }
            yield instance


def _key(instance: Instance, domains: Iterator[Domain] | list[Domain] | tuple[Domain, ...]) -> object:
    texts, count = list(map(repr, domains)), len(instance.train)
    return tuple(sorted(texts[:count])), tuple(chain(texts[: instance.layout.domains == "box"], texts[count:]))


def _relabelled(layout: Layout, domain: Domain, orders: tuple[tuple[int, ...], ...]) -> Domain:
    tables, positions = [], [0]
    for table, order in zip(domain, orders, strict=True):
        tables.append(tuple(tuple(table[k][value] for value in order) if table[k] else () for k in positions))
        positions = [k * len(order) + value for k in positions for value in order]
    return tuple(tables)
