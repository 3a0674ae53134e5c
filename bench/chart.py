"""Draws the headline races as bars, in plain SVG."""

from html import escape

from bench.measure import Timing
from bench.report import Result

WIDTH = 760
MARGIN = 16
BARS_LEFT = 190
BARS_WIDTH = 490
LINE = 20

INK = "#24292f"
OURS = "#0b62c4"
RIVAL = "#8c959f"
LIMIT = "#d0d7de"


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 14:.0f}" {attributes}>{escape(content)}</text>'


def _bar(y: int, name: str, timing: Timing, per_second: float) -> list[str]:
    colour = (OURS if name.startswith("filterdecode")
              else LIMIT if name in ("floor", "ceiling") else RIVAL)
    weight = 'font-weight="bold"' if name == "filterdecode" else ""
    fastest, slowest = (BARS_LEFT + s * per_second for s in (timing.fastest, timing.slowest))
    return [_text(BARS_LEFT - 8, y, name, f'text-anchor="end" {weight}'),
            f'<rect x="{BARS_LEFT}" y="{y + 2}" width="{timing.seconds * per_second:.1f}"'
            f' height="{LINE - 4}" fill="{colour}"/>',
            f'<path d="M{fastest:.1f} {y + LINE // 2}H{slowest:.1f}" stroke="{INK}"/>',
            _text(slowest + 6, y, f"{timing.seconds:.2f} s", weight)]


def draw(results: list[Result]) -> str:
    shapes = [_text(MARGIN, MARGIN, "Time to read the same WAL; shorter is better."
                    " Bars are medians, and lines span all runs.")]
    y = MARGIN + 2 * LINE
    for result in results:
        shapes.append(_text(MARGIN, y, f"{result.name}: {result.description}",
                            'font-weight="bold"'))
        y += LINE + 4
        per_second = BARS_WIDTH / max(timing.slowest for timing in result.timings.values())
        for name, timing in sorted(result.timings.items(), key=lambda item: item[1].seconds):
            shapes += _bar(y, name, timing, per_second)
            y += LINE
        y += LINE
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
        f' viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{y}" fill="white"/>', *shapes, "</svg>\n"])
