"""How a result shows itself: in a terminal, in a notebook, and as a page."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING

from irm_symbolic.budget import time_limit
from irm_symbolic.limits import DEFAULT_SECONDS, DETAIL_SECONDS

if TYPE_CHECKING:
    from irm_symbolic.publish.parts import Page


class Reported(ABC):
    @abstractmethod
    def report(self, width: int = ..., colour: bool = ...) -> str: ...

    def __str__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(self.report())}</pre>'


class Published(Reported):
    """A page works out its pictures afresh. Those that `timeout` seconds do not allow are left out."""

    @abstractmethod
    def _page(self, has_plots: bool) -> "Page": ...

    def html(self, timeout: float | None = DEFAULT_SECONDS) -> str:
        """What `--html` writes."""
        from irm_symbolic.publish.html import document

        return document(self._within(timeout, has_plots=True))

    def latex(self, timeout: float | None = DEFAULT_SECONDS) -> str:
        """What `--latex` writes."""
        from irm_symbolic.publish.latex import document

        return document(self._within(timeout, has_plots=False))

    def _repr_html_(self) -> str:
        from irm_symbolic.publish.html import fragment

        return fragment(self._within(DETAIL_SECONDS, has_plots=True))

    def _within(self, timeout: float | None, has_plots: bool) -> "Page":
        with time_limit(timeout):
            return self._page(has_plots)
