"""The scenarios one step simpler than a given one. A counterexample with no such neighbour is locally minimal."""

from collections.abc import Iterator
from dataclasses import replace

from flint import fmpq

from irm_symbolic.search.instances import Domain, Instance, Row

_SIMPLE = 4


def weight(instance: Instance) -> tuple[int, ...]:
    """The order of "smallest", then fewer changes between domains, fewer different rows, and simpler numbers."""
    first, layout = instance.train[0], instance.layout
    changes = sum(table != own for domain in instance.domains for table, own in zip(domain, first, strict=True))
    tables = [table for domain in instance.domains for table in domain]
    variety = sum(sum(map(any, table[:-1])) if layout.is_real else len(set(map(repr, table))) for table in tables)
    return *instance.rank, len(instance.extra), changes, variety, sum(map(layout.complexity, instance.rows()))


def simpler(instance: Instance) -> list[Instance]:
    moves = (*_without_a_part(instance), *_with_a_copied_table(instance), *_with_another_row(instance))
    own, distinct = weight(instance), {repr(other): other for other in moves}
    return sorted((other for other in distinct.values() if weight(other) < own), key=weight)


def _without_a_part(instance: Instance) -> Iterator[Instance]:
    layout, train = instance.layout, instance.train
    yield from (replace(instance, train=train[:k] + train[k + 1 :]) for k in range(len(train)) if len(train) > 1)
    yield from [replace(instance, extra=())] * (layout.domains == "listed")
    for variable, size in enumerate(layout.sizes):
        is_spare = variable != layout.target and len(layout.sizes) > 2
        for value in range(max(size, 1)):
            yield from [_without_variable(instance, variable, value)] if is_spare else ()
            yield from [_without_value(instance, variable, value)] if size > 2 else ()


def _without_variable(instance: Instance, variable: int, value: int) -> Instance:
    """Its children keep their rows for one of its values, or lose their slope on it."""
    layout = instance.layout

    def without(domain: Domain) -> Domain:
        def is_kept(child: int, position: int) -> bool:
            return position != variable if layout.is_real else layout.keys(child)[position][variable] == value

        later = (
            tuple(row for k, row in enumerate(domain[v]) if is_kept(v, k)) for v in range(variable + 1, len(domain))
        )
        return (*domain[:variable], *later)

    sizes, target = layout.sizes[:variable] + layout.sizes[variable + 1 :], layout.target - (variable < layout.target)
    return replace(
        instance.with_domains(list(map(without, instance.domains))), layout=replace(layout, sizes=sizes, target=target)
    )


def _without_value(instance: Instance, variable: int, value: int) -> Instance:
    """Its mass goes to the first of the other values."""
    layout = instance.layout

    def merged(row: Row) -> Row:
        first, *others = row[:value] + row[value + 1 :]
        return (first + row[value], *others)

    def without(domain: Domain) -> Domain:
        later = (
            tuple(row for key, row in zip(layout.keys(v), domain[v], strict=True) if key[variable] != value)
            for v in range(variable + 1, len(domain))
        )
        return (*domain[:variable], tuple(map(merged, domain[variable])), *later)

    sizes = tuple(size - (v == variable) for v, size in enumerate(layout.sizes))
    return replace(instance.with_domains(list(map(without, instance.domains))), layout=replace(layout, sizes=sizes))


def _with_a_copied_table(instance: Instance) -> Iterator[Instance]:
    domains = instance.domains
    for k, domain in enumerate(domains):
        for other in domains:
            for v in range(len(domain)):
                yield instance.with_domains(
                    [*domains[:k], (*domain[:v], other[v], *domain[v + 1 :]), *domains[k + 1 :]]
                )


def _with_another_row(instance: Instance) -> Iterator[Instance]:
    """In one domain, or in every domain that has the same row there. The kernel changes in all."""
    layout, domains = instance.layout, instance.domains
    for k, domain in enumerate(domains):
        for v, table in enumerate(domain):
            for position, row in enumerate(table):
                alike = [j for j, other in enumerate(domains) if other[v][position] == row]
                simple = layout.rows(v, position, min(layout.complexity(row), _SIMPLE))
                for new in (*simple, *(() if layout.is_real else table)):
                    for where in [alike] if layout.is_shared(v) or alike == [k] else [alike, [k]]:
                        yield instance.with_domains(
                            [_with_row(d, v, position, new) if j in where else d for j, d in enumerate(domains)]
                        )


def _with_row(domain: Domain, variable: int, position: int, row: tuple[fmpq, ...]) -> Domain:
    table = domain[variable]
    return (*domain[:variable], (*table[:position], row, *table[position + 1 :]), *domain[variable + 1 :])
