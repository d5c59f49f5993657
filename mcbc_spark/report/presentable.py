"""The ways in which every summary shows itself."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from mcbc_spark.report.page import Page
from mcbc_spark.report.text import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentable(ABC):
    """Matplotlib and Jinja are slow to import, so they load only when a plot or a page is asked for."""

    @abstractmethod
    def _page(self) -> Page: ...

    @abstractmethod
    def figures(self) -> dict[str, "Figure"]:
        """The plots by name, as new Matplotlib figures that pyplot does not track."""

    def html(self) -> str:
        """One whole page, which needs no network."""
        from mcbc_spark.report.markup import as_document

        return as_document(self._page(), self.figures())

    def _repr_html_(self) -> str:
        from mcbc_spark.report.markup import as_fragment

        return as_fragment(self._page(), self.figures())

    def __repr__(self) -> str:
        return as_text(self._page())
