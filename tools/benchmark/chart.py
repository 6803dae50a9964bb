"""Draws the times of `tools/bench --json` as SVG, with a panel for each machine and size.

cd tools && python3 -m benchmark.chart gpu.json gpu-cog.json cpu.json > ../docs/performance.svg
"""

import json
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

WIDTH_PX = 760
LABEL_PX = 110
LONGEST_BAR_PX = 470
BAR_PX = 13
ROW_PX = 36
TITLE_PX = 34
OURS, THEIRS = "#2f6fb7", "#b4bac4"


def _text(x: float, y: float, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-weight="{weight}">{escape(words)}</text>'


def _bar(top: int, seconds: float, longest_s: float, colour: str, label: str) -> str:
    length = LONGEST_BAR_PX * seconds / longest_s
    size = f'width="{length:.1f}" height="{BAR_PX}"'
    rectangle = f'<rect x="{LABEL_PX}" y="{top}" {size} fill="{colour}"/>'
    return rectangle + _text(LABEL_PX + length + 6, top + BAR_PX - 2, label)


def _title(figures: dict[str, Any]) -> str:
    kind = figures["results"][0]["report"]["devices"][0]["type"]
    device = figures["device"] if kind == "gpu" else "No GPU"
    width, height = figures["size"]
    return f"{device}, {figures['cores']} cores, {width} x {height}: time from file to file"


def _panel(title: str, results: list[dict[str, Any]], top: int) -> Iterator[str]:
    longest_s = max(result[side]["median_s"] for result in results for side in ("millrace", "peer"))
    yield _text(10, top + 20, title, "bold")
    for row, result in enumerate(sorted(results, key=lambda result: -result["speed_up"])):
        y = top + TITLE_PX + row * ROW_PX
        ours_s, theirs_s = result["millrace"]["median_s"], result["peer"]["median_s"]
        yield _text(10, y + BAR_PX + 4, result["workload"])
        yield _bar(y, ours_s, longest_s, OURS, f"Millrace, {result['speed_up']:.3g} times as fast")
        yield _bar(y + BAR_PX + 1, theirs_s, longest_s, THEIRS, result["peer_name"])


def chart(runs: list[dict[str, Any]]) -> str:
    panels: dict[str, list[dict[str, Any]]] = {}
    for figures in runs:
        panels.setdefault(_title(figures), []).extend(figures["results"])
    parts: list[str] = []
    top = 0
    for title, results in panels.items():
        parts += _panel(title, results, top)
        top += TITLE_PX + ROW_PX * len(results)
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH_PX}" height="{top}" '
        'font-family="sans-serif" font-size="12" fill="#1c2330">'
    )
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>"])


if __name__ == "__main__":
    print(chart([json.loads(Path(name).read_text()) for name in sys.argv[1:]]))
