"""Draws the workloads' requests a second as an SVG, with a panel and a scale for each."""

from html import escape

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE, MARGIN = 370, 150, 160, 17, 14
OURS, THEIRS = "#1f6fd0", "#a9b1bb"


def text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(words)}</text>'


def panel(title, rows, x, y):
    yield text(x, y, title, ' font-weight="bold"')
    most = max(row["requests_per_second"] for row in rows)
    for row in rows:
        y += LINE
        rate, left = row["requests_per_second"], x + LABEL_WIDTH
        width, colour = BAR_WIDTH * rate / most, OURS if row["ours"] else THEIRS
        yield text(left - 6, y, row["label"], ' text-anchor="end"')
        yield f'<rect x="{left}" y="{y - 10}" width="{width:.1f}" height="12" fill="{colour}"/>'
        yield text(left + width + 5, y, f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}")


def draw(results):
    """Shows 8 clients, or failing that the most that ran. None if no workload did."""
    rows = [row for row in results["rows"] if "requests_per_second" in row]
    if not rows:
        return None
    counts = {row["clients"] for row in rows}
    clients = 8 if 8 in counts else max(counts)
    panels = {}
    for row in rows:
        if row["clients"] == clients:
            panels.setdefault(row["section"], []).append(row)

    title = f"Requests a second from {clients} client{'s' * (clients > 1)}"
    machine = next((section["machine"] for section in results["sections"]), "")
    parts = [text(MARGIN, 24, title, ' font-size="14" font-weight="bold"')]
    parts.append(text(MARGIN, 41, machine, ' fill="#59636e"'))
    panel_height = LINE * (max(map(len, panels.values())) + 2)
    for place, (name, own) in enumerate(panels.items()):
        parts += panel(name, own, MARGIN + place % 2 * PANEL_WIDTH, 68 + place // 2 * panel_height)
    width, height = 2 * (PANEL_WIDTH + MARGIN), 50 + (len(panels) + 1) // 2 * panel_height
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#1f2328">'
    )
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, f"<title>{title}</title>", background, *parts, "</svg>\n"])
