"""Turns the figures of ``run.py`` into Markdown tables and a plot."""

TITLES = {
    "deepxde": "DeepXDE",
    "bridge": "DeepXDE on sciconfig",
    "forward": "sciconfig, forward",
    "partials": "partials",
    "ops": "partials, kernels off",
    "derived": "Derived by hand",
    "jet": "jet",
    "folx": "folx",
    "hand": "One pass by hand",
    "module": "Native module",
    "forward-compiled": "sciconfig, compiled",
    "hand-compiled": "By hand, compiled",
    "reverse": "sciconfig, reverse",
    "hand-nested": "Nested by hand",
    "products": "Products alone",
}
RATIOS = {
    "DeepXDE / forward": ("deepxde", "forward"),
    "Forward / by hand": ("forward", "hand"),
    "The same, compiled": ("forward-compiled", "hand-compiled"),
    "Reverse / nested by hand": ("reverse", "hand-nested"),
}
EQUATION_RATIOS = {
    "DeepXDE / partials": ("deepxde", "partials"),
    "DeepXDE / on sciconfig": ("deepxde", "bridge"),
    "Kernels off / partials": ("ops", "partials"),
    "partials / derived": ("partials", "derived"),
    "partials / products": ("partials", "products"),
}


def markdown(title, head, rows):
    """A table of ``(labels, {column: text})`` rows, without the columns that no row has."""
    rows = [(labels, cells) for labels, cells in rows if cells]
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    lines = [[*head, *columns], ["---"] * len(head) + ["---:"] * len(columns)]
    lines += [[*labels, *(cells.get(c, "") for c in columns)] for labels, cells in rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{title}\n\n{body}\n" if rows else ""


def tables(figures):
    def steps(title, cells, table="steps"):
        rows = [(case.split(), cells(results)) for case, results in figures.get(table, {}).items()]
        return markdown(title, ["Backend", "d" if table == "steps" else "Equation", "Points"], rows)

    def column(key, digits):
        return lambda r: {TITLES[n]: f"{r[n][key]:.{digits}f}" for n in TITLES if n in r}

    def ratio(a, b):
        return f"{a['median_ms'] / b['median_ms']:.2f} ({a['ms'] / b['ms']:.2f})"

    def ratios(pairs):
        return lambda r: {t: ratio(r[a], r[b]) for t, (a, b) in pairs.items() if a in r and b in r}

    costs = [
        ([backend], {title: f"{value:.2f}" for title, value in values.items()})
        for backend, values in figures["overheads"].items()
    ]
    parts = [
        part
        for table, pairs in (("equations", EQUATION_RATIOS), ("steps", RATIOS))
        for part in (
            steps("Milliseconds for a step", column("median_ms", 1), table),
            steps("Ratios of the median turns (and of the best turns)", ratios(pairs), table),
            steps("Peak memory of the process, MB", column("peak_mb", 0), table),
            steps("Seconds for the step that compiles", column("first_call_s", 1), table),
        )
    ]
    parts += [
        markdown("Overheads", ["Backend"], costs),
    ]
    return "\n".join(filter(None, parts))


def plot(figures, path):
    from matplotlib.figure import Figure

    colours = {"deepxde": "#9a9a9a", "hand": "#e69f00", "forward": "#0072b2"}
    panels = {}
    for case, results in figures["steps"].items():
        backend, dim, count = case.split()
        if "hand" in results:
            panels.setdefault((int(dim), int(count)), {})[backend] = results
    figure = Figure(figsize=(5 * max(len(panels), 1), 4.4), layout="constrained")
    for place, ((dim, count), backends) in enumerate(sorted(panels.items()), 1):
        axes = figure.add_subplot(1, len(panels), place)
        for offset, (name, colour) in enumerate(colours.items(), -1):
            rows = {i: r[name]["median_ms"] for i, r in enumerate(backends.values()) if name in r}
            label = TITLES[name] if place == 1 else None
            heights = [i + 0.28 * offset for i in rows]
            bars = axes.barh(heights, list(rows.values()), 0.26, color=colour, label=label)
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.set_yticks(range(len(backends)), list(backends))
        axes.set(
            title=f"d = {dim}, {count:,} points", xlabel="milliseconds for a step (less is better)"
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
