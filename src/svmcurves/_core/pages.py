"""HTML pages that need no network. Jinja escapes every value, so callers pass text as it is."""

import base64
import io
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("svmcurves._core"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(f"{template}.html").render(values) + "\n"


def picture(draw: Callable[[Any], object]) -> str:
    """The source of an image of what `draw` puts on its axes."""
    from matplotlib.figure import Figure

    # Small, so that its letters are still readable on a phone.
    figure, image = Figure(figsize=(4.4, 3.3), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(image, format="png", dpi=260, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
