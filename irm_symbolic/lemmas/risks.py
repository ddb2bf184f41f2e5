"""The two losses on unknown predictions, and the excess of a prediction over the kernel's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar

from flint import fmpq

from irm_symbolic.exact.reals import Real
from irm_symbolic.lemmas.formal import Formal, total, unknown, vanish
from irm_symbolic.lemmas.settings import Domain, Setting
from irm_symbolic.model.scenario import LossName
from irm_symbolic.symbols.values import as_real, weighted_logarithms

Act = Sequence[Any]
GIBBS = "Gibbs' inequality: a Kullback–Leibler divergence is 0 or more, and 0 only between equal laws"


class Loss(ABC):
    excess_text: ClassVar[str]
    """The excess of {0} over {1}."""
    trusted: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @abstractmethod
    def best(self, x1: int) -> Act:
        """f*(x₁), as Lemma 3 or 5 defines it."""

    @abstractmethod
    def perturbed(self, x1: int) -> Act: ...

    @abstractmethod
    def of(self, act: Act, y: int) -> Formal: ...

    @abstractmethod
    def excess(self, act: Act, best: Act) -> Formal:
        """A sum of squares, or a Kullback–Leibler divergence."""

    @abstractmethod
    def number(self, act: Act, x1: int, mass: Any = 1) -> Real:
        """The risk of a known act under k(· | x₁), times a mass."""

    def any_act(self, name: str) -> Act:
        return [unknown(f"{name}[{k}]") for k in range(len(self.best(0)))]

    def risk(self, domain: Domain, predictor: Callable[[int, int], Act]) -> Formal:
        act = cache(predictor)
        return total(self.of(act(x1, x2), y) * mass for (x1, x2, y), mass in domain.items())


class Square(Loss):
    excess_text = "‖{0} − {1}‖²"

    def best(self, x1: int) -> Act:
        axes, law = zip(*self.setting.positions, strict=True), self.setting.kernel[x1]
        return [sum((p * c for p, c in zip(law, axis, strict=True)), fmpq(0)) for axis in axes]

    def perturbed(self, x1: int) -> Act:
        first, *others = self.best(x1)
        return [first + 1, *others]

    def of(self, act: Act, y: int) -> Formal:
        return self.excess(act, self.setting.positions[y])

    def excess(self, act: Act, best: Act) -> Formal:
        return total((a - b) * (a - b) for a, b in zip(act, best, strict=True))

    def number(self, act: Act, x1: int, mass: Any = 1) -> Real:
        return as_real(constant(self.risk(self.setting.fixed_at(x1), lambda *_: act)) * mass)


class CrossEntropy(Loss):
    """The logarithm of each distinct probability is one more unknown."""

    excess_text = "KL({1} ‖ {0})"
    trusted = (GIBBS,)

    def best(self, x1: int) -> Act:
        return self.setting.kernel[x1]

    def perturbed(self, x1: int) -> Act:
        return [(p + int(y == 0)) * fmpq(1, 2) for y, p in enumerate(self.best(x1))]

    def of(self, act: Act, y: int) -> Formal:
        return unknown(f"log({act[y]!r})") * -1

    def excess(self, act: Act, best: Act) -> Formal:
        return total((self.of(act, y) - self.of(best, y)) * p for y, p in enumerate(best))

    def number(self, act: Act, x1: int, mass: Any = 1) -> Real:
        pairs = [(-p * mass, q) for p, q in zip(self.setting.kernel[x1], act, strict=True) if not vanish(p)]
        return weighted_logarithms([weight for weight, _ in pairs], [q for _, q in pairs])


def loss_on(setting: Setting, name: LossName) -> Loss:
    return Square(setting) if name == "square" else CrossEntropy(setting)


def constant(value: Formal) -> Any:
    """Of a polynomial in which no unknown is left."""
    assert not value.unknowns
    return value.terms.get((), fmpq(0))
