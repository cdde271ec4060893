"""A bar chart as SVG, readable on a light or a dark page."""

import statistics
from html import escape

from benchmarks.speed.report import number

WIDTH, LABELS, FIGURES, ROW, TOP = 740, 215, 70, 30, 44
STYLE = """
text { font: 14px system-ui, sans-serif; fill: #24292f } .title { font-weight: 600 }
.page { fill: #fff } .ours { fill: #1f6feb } .other { fill: #9aa4af } line { stroke: #24292f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .other { fill: #59636e } line { stroke: #e6edf3 }
}"""


def bars(title, samples):
    """A bar for each label's median, with a line over its range."""
    ranked = sorted(((statistics.median(values), label, values) for label, values in samples.items() if values))[::-1]
    scale = (WIDTH - LABELS - FIGURES) / max(max(values) for _, _, values in ranked)
    height = TOP + ROW * len(ranked) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        f'<rect class="page" width="{WIDTH}" height="{height}"/>',
        f'<text class="title" x="12" y="26">{escape(title)}</text>',
    ]
    for row, (middle, label, values) in enumerate(ranked):
        y, low, high = TOP + ROW * row, LABELS + min(values) * scale, LABELS + max(values) * scale
        kind = "ours" if label.startswith("mcpgw") else "other"
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect class="{kind}" x="{LABELS}" y="{y}" width="{middle * scale:.1f}" height="20" rx="2"/>',
            f'<line x1="{low:.1f}" x2="{high:.1f}" y1="{y + 10}" y2="{y + 10}"/>',
            f'<text x="{high + 8:.1f}" y="{y + 15}">{number(middle)}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
