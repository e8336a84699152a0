"""python -m benchmarks.chart: draw docs/speed.png from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

headline = (DOCS / "benchmarks.md").read_text("utf-8").split("\n## ")[1]
rows = re.findall(r"^\| (.+?) \| ([\d.]+)x \| ([\d.]+)x", headline, re.M)[::-1]
axes = Figure(figsize=(8, 0.55 * len(rows) + 0.9), layout="constrained").subplots()
series = [("than scikit-learn", "#1f5fa8", 0.19), ("than the fastest peer", "#9db8d9", -0.19)]
for column, (label, colour, shift) in enumerate(series, 1):
    ratios = [float(row[column]) for row in rows]
    places = [place + shift for place in range(len(rows))]
    bars = axes.barh(places, [r - 1 for r in ratios], 0.36, left=1, color=colour, label=label)
    axes.bar_label(bars, [f"{ratio:g}x" for ratio in ratios], padding=3, fontsize=9)
axes.set(xscale="log", xlim=(1, 500), xlabel="times faster, on two cores")
axes.set_xticks([1, 2, 5, 10, 20, 50, 100, 200], ["1", "2", "5", "10", "20", "50", "100", "200"])
axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows])
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="upper right")
axes.figure.savefig(DOCS / "speed.png", dpi=110)
