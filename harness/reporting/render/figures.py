"""Turning a figure into files, in the style that all figures share."""

import io
import warnings
from typing import Any

from harness.reporting.document import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777")
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={[colour.lstrip('#') for colour in COLOURS]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "font.size": 8,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a dollar sign in a name is text
}


def render_figure(figure: Figure) -> dict[str, bytes]:
    """Draw a figure, and return its PNG and PDF by file suffix.

    The same figure gives the same bytes, so a committed report changes only when its results do.
    """
    from matplotlib import style
    from matplotlib.figure import Figure as Canvas

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Canvas(figsize=figure.size_inches, layout="constrained")
        figure.draw(canvas)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=130)
        canvas.set_layout_engine("none")
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
