"""The README's chart of speed-ups."""

from matplotlib.figure import Figure

from benchmarks.harness import geometric_mean

TICKS = (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)


def draw_chart(rows, path):
    groups = [row.chart for row in rows if row.chart]
    figure = Figure(figsize=(7.2, 1.2 + 0.34 * len(groups)), layout="constrained")
    ax = figure.add_subplot()
    for place, (_, ratios) in enumerate(groups):
        mean = geometric_mean(ratios)
        ax.barh(place, mean - 1, 0.55, left=1, color="#8ec1e3")
        ax.plot(ratios, [place] * len(ratios), "o", color="#0b3d5c", markersize=3.5)
        ax.annotate(f"{mean:.1f}×", (max(*ratios, 1), place), (6, 0), textcoords="offset points", va="center")
    ax.axvline(1, color="0.2", linewidth=1)
    ax.set(xscale="log", xlabel="Speed-up over scikit-learn\n(dots: workloads; bars: their geometric mean)")
    ax.set_yticks(range(len(groups)), [label for label, _ in groups])
    low, high = ax.get_xlim()
    ticks = [tick for tick in TICKS if low <= tick <= 1.4 * high]
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_xticks([], minor=True)
    ax.set(xlim=(min(low, 0.9), 1.6 * high), ylim=(len(groups) - 0.5, -0.5))
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
