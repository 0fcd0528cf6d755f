"""What a race found, as charts."""

from collections import defaultdict
from collections.abc import Callable
from html import escape
from statistics import geometric_mean

from results import Result


def draw_chart(results: list[Result], title: str, get_row: Callable[[Result], str]) -> str:
    """SVG, with a bar for the mean ratio of each row on each number of threads."""
    ratios = defaultdict(list)
    for result in results:
        ratios[get_row(result), result.threads].append(result.ratio)
    names = list(dict.fromkeys(name for name, _ in ratios))
    counts = sorted({threads for _, threads in ratios})
    colors = ["#1f6fb4", "#e8a33d", "#5aa469", "#8e6bb0"]
    left, top, bar, unit, most = 200, 40, 9, 180, 2.5
    row = bar * len(counts) + 6
    bottom, right = top + row * len(names), left + unit * most + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{bottom + 24}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="16" font-weight="bold">{escape(title)}</text>',
    ]
    for i, count in enumerate(counts):
        place = f'x="{left + 90 * i}" y="32" fill="{colors[i % len(colors)]}"'
        parts.append(f"<text {place}>&#9632; {count} thread(s)</text>")
    for i, name in enumerate(names):
        place = f'x="{left - 6}" y="{top + row * i + row / 2}"'
        parts.append(f'<text {place} text-anchor="end">{escape(name)}</text>')
    for (name, threads), group in ratios.items():
        i, ratio = counts.index(threads), geometric_mean(group)
        y, length = top + row * names.index(name) + bar * i, unit * min(ratio, most)
        parts += [
            f'<rect x="{left}" y="{y}" width="{length:.0f}" height="{bar - 1}" '
            f'fill="{colors[i % len(colors)]}"/>',
            f'<text x="{left + length + 4:.0f}" y="{y + bar - 1}" font-size="9">{ratio:.2f}</text>',
        ]
    parts += [
        f'<path d="M{left + unit} {top}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + unit}" y="{bottom + 14}" text-anchor="middle">1x</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])


def draw_charts(results: list[Result]) -> dict[str, str]:
    """By the name of their file."""
    title = "Speed over the best peer"
    return {
        "bench.svg": draw_chart(results, title, lambda result: result.name),
        "headline.svg": draw_chart(
            results, f"{title}: geometric means", lambda result: result.family.name
        ),
    }
