"""Turns the sections' records into verdicts, results.json and the closing tables."""

import json
import statistics

from report import FAILED, MET, MISSED, NOT_MEASURED, PEER_FAILED, ratio_text

MODELS = ("mlp", "mix", "resnet18")
WORKLOADS = (*MODELS, "search")
FAMILIES = ("copies", "functions", "products", "ordering", "reductions", "indexing", "shaping")
SECTIONS = (*WORKLOADS, "client", "sharing", *FAMILIES, "short-sorts", "cli")

# Each target's key, the sections that must all have run in full to meet it, and its words.
TARGETS = {
    "Targets on a GPU": (
        ("pytorch", MODELS, "8 clients: 2x PyTorch with CUDA graphs, and 4x eager"),
        ("mps", MODELS, "8 clients: ahead of MPS, and 90% of one process with 8 streams"),
        ("search", ("search",), "8 clients, search: 4x the best peer"),
        ("p99", WORKLOADS, "8 clients: half the best peer's p99"),
        ("alone", WORKLOADS, "1 client: no slower than PyTorch with CUDA graphs"),
        ("crowd", WORKLOADS, "64 clients: 90% of the throughput of 8"),
        ("idle", ("client",), "One more idle client: under 1 MiB of GPU memory"),
        ("ops", FAMILIES, "Ops on 16 MiB or more, from C and Python: 0.9x the fastest peer"),
        (
            "kernels",
            (*FAMILIES, "short-sorts", "client", "sharing"),
            "Sort, top-k, copies, reductions, libraries and compiles: each row's own",
        ),
    ),
    "The Python client": (
        ("python-call", ("client",), "A small op, not waited for: half of PyTorch's time"),
        ("python-start", ("client",), "import arrayd to first result: under 50 ms"),
        ("python-large", FAMILIES, "Large ops: within 2% of the C API, at the median"),
        ("python-memory", ("client",), "Memory added to a process: under 10 MiB"),
    ),
    "Other targets": (
        ("client", ("client", "sharing"), "Queued calls, connecting and sharing: each row's own"),
        ("cpu", FAMILIES, "CPU back end: level with NumPy; 2x on chains, argsort and top-k"),
    ),
}


def of_kind(records, kind):
    return [record for record in records if record["kind"] == kind]


def python_beside_c(records):
    """One row's noise is more than the 2% that is allowed, so the rows are judged together."""
    rows = [row["seconds"] for row in of_kind(records, "row") if row.get("large")]
    ratios = [row["Python"] / row["C"] for row in rows if "Python" in row and "C" in row]
    if not ratios:
        return []
    median, over = statistics.median(ratios), sum(ratio > 1.02 for ratio in ratios)
    figure = f"{median:.3f} of C's time; {over} of {len(ratios)} rows are over 1.02"
    finding = {"target": "python-large", "name": "median", "figure": figure}
    return [finding | {"margin": 1.02 / median, "verdict": MET if median <= 1.02 else MISSED}]


def verdict_of(findings, unfinished):
    """Gives the verdict, and the figure that is nearest to missing or that misses by most."""
    measured = [finding for finding in findings if finding["margin"] is not None]
    if not measured:
        return NOT_MEASURED, ""
    worst = min(measured, key=lambda finding: finding["margin"])
    figure = f"{worst['name']}: {worst['figure']}"
    if missed := sum(finding["verdict"] == MISSED for finding in measured):
        return MISSED, f"{missed} of {len(measured)} missed; worst is {figure}"
    if unfinished or len(measured) < len(findings):
        return NOT_MEASURED, f"only in part, which met it; closest is {figure}"
    return MET, f"closest of {len(measured)} is {figure}"


def summarize(records):
    troubles = of_kind(records, "trouble")
    failed = {trouble["section"] for trouble in troubles if trouble["status"] != NOT_MEASURED}
    finished = {end["section"] for end in of_kind(records, "end") if end["whole"]} - failed
    findings = of_kind(records, "finding") + python_beside_c(records)
    targets = []
    for group, members in TARGETS.items():
        for key, sections, words in members:
            own = [finding for finding in findings if finding["target"] == key]
            verdict, figure = verdict_of(own, set(sections) - finished)
            targets.append(
                {"group": group, "key": key, "target": words, "verdict": verdict, "figure": figure}
            )
    return {
        "sections": of_kind(records, "end"),
        "targets": targets,
        "rows": of_kind(records, "row"),
        "findings": findings,
        "ratios": sorted(of_kind(records, "ratio"), key=lambda record: record["ratio"]),
        "troubles": troubles,
    }


def write_json(path, results):
    path.write_text(json.dumps(results, indent=1) + "\n")


def print_summary(results):
    if failures := [t for t in results["troubles"] if t["status"] in (FAILED, PEER_FAILED)]:
        print("\n== Failures")
    for failure in failures:
        print(f"{failure['status']}: {failure['name']}: {failure['reason']}")
    for group in TARGETS:
        print(f"\n== {group}")
        for target in results["targets"]:
            if target["group"] == group:
                print(f"{target['verdict']:<13}{target['target']}")
                if target["figure"]:
                    print(f"{'':<17}{target['figure']}")
    for group, title in (
        ("small", "The worst ratios of small ops, which wait for a round trip each"),
        ("large", "The ten worst ratios of workloads and large ops"),
    ):
        if worst := [ratio for ratio in results["ratios"] if ratio["group"] == group][:10]:
            print(f"\n== {title}")
        for ratio in worst:
            print(f"{ratio_text(ratio['ratio']):>8}  {ratio['against']:<24}{ratio['name']}")
