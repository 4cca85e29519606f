"""The chart of docs/performance.md."""

from collections.abc import Mapping

WIDTH = 720
ROW = 22
LABELS = 120
LONGEST_BAR = 520


def bars(panels: Mapping[str, Mapping[str, float]]) -> str:
    """An SVG with a panel of bars for each set of figures in nanoseconds. Each has its own scale."""
    parts = []
    y = 6
    for title, figures in panels.items():
        y += ROW
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{title} 1 KB records: CPU per record</text>')
        for name, value in sorted(figures.items(), key=lambda figure: figure[1]):
            y += ROW
            length = round(value / max(figures.values()) * LONGEST_BAR)
            colour = "#1f6fb2" if name.startswith("weir") else "#a3abb5"
            parts += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6}" y="{y}">{value / 1000:.1f} µs</text>',
            ]
        y += ROW // 2
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 6}">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<g font-family="sans-serif" font-size="13">',
    ]
    return "\n".join([*frame, *parts, "</g></svg>\n"])
