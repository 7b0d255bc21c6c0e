"""See and hear a separation: an HTML page, a matplotlib figure, and players in a notebook."""

from unbabble.report.figure import plot
from unbabble.report.notebook import notebook_html

__all__ = ["notebook_html", "plot"]
