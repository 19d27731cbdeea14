"""A bar chart of rates, as SVG."""

from html import escape

_LABELS, _BARS, _ROW = 260, 440, 30
_LEADING = ("JWT", "FastMCP")


def plot(rates: dict[str, float]) -> str:
    """The calls with everything on lead, beside FastMCP. nginx is so far ahead that its bar is cut short."""
    full = 1.15 * max(rate for name, rate in rates.items() if not name.startswith("nginx"))
    marks = []
    for row, (name, rate) in enumerate(
        sorted(rates.items(), key=lambda item: not item[0].startswith(_LEADING))
    ):
        top, width = 40 + row * _ROW, min(rate / full, 1) * _BARS
        colour = "#2563eb" if name.startswith("JWT") else "#93c5fd"
        if name.startswith(("FastMCP", "nginx")):
            colour = "#9ca3af"
        value = f"{rate:,.0f}" + (" (bar cut short)" if rate > full else "")
        marks += [
            f'<text x="{_LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{width:.0f}" height="20" rx="2" fill="{colour}"/>',
            f'<text x="{_LABELS + width + 8:.0f}" y="{top + 15}">{value}</text>',
        ]
    size = f'width="{_LABELS + _BARS + 170}" height="{50 + len(rates) * _ROW}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#111827">',
            f'<rect {size} fill="white"/>',
            f'<text x="{_LABELS}" y="24" font-weight="bold">Calls a second on one core; the registry is blue</text>',
            *marks,
            "</svg>\n",
        ]
    )
