"""The report as one HTML page that needs no network and no scripts."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from leakaudit.report import numbers
from leakaudit.report.chart import SIDE, Plot, attacks_chart
from leakaudit.report.contents import Contents


@cache
def _template() -> Template:
    return Environment(
        loader=PackageLoader("leakaudit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # for a template used once, optimizing costs more than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("report.html")


def render_page(report: Contents) -> str:
    return _template().render(
        report=report, show=numbers, attacks_chart=attacks_chart, Plot=Plot, side=SIDE
    )
