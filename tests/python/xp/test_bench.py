"""The benchmark runs, reports what it should, and notices a wrong answer. No time is asserted."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import BUILD, SOURCE

BENCH = SOURCE / "tests/bench"


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)


def test_the_smoke_form_runs_every_section(folder):
    command = [sys.executable, BENCH / "run", "--smoke", "--device", "cpu", "--build", BUILD]
    done = subprocess.run([*command, "--out", folder], capture_output=True, text=True, timeout=800)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.rsplit("== ", 1)[1].startswith("The ten worst ratios")

    import summary

    results = json.loads((folder / "results.json").read_text())
    assert {trouble["status"] for trouble in results["troubles"]} == {"not measured"}
    names = {row["name"] for row in results["rows"]}
    for workload in summary.WORKLOADS:
        assert {f"{workload} x2 {who}" for who in ("arrayd, C", "arrayd, Python", "NumPy")} <= names
    timed = [row for row in results["rows"] if "floor" in row]
    assert {row["section"] for row in timed} == {*summary.FAMILIES, "cli"}
    for row in timed:
        ours = {"arrayctl"} if row["section"] == "cli" else {"C", "Python"}
        assert set(row["seconds"]) == ours | {"NumPy"}
    on_a_gpu = [target for target in results["targets"] if "GPU" in target["group"]]
    assert {target["verdict"] for target in on_a_gpu} == {"not measured"}
    bars = ElementTree.parse(folder / "chart.svg").findall("{*}rect[@x]")
    assert len(bars) == sum("requests_per_second" in row for row in results["rows"])


def test_one_wrong_element_fails_any_op():
    import cases
    from checks import WrongAnswerError
    from expected import Expected

    draw = cases.Draw(np.random.default_rng(0), 2000)
    for case in (case for _, drawn, _ in cases.FAMILIES.values() for case in drawn(draw)):
        expected = Expected(case, [x.make(place) for place, x in enumerate(case.operands)])
        answer = [expected.arrays[0].astype(expected.dtype), *expected.arrays[1:]]
        expected.check(answer, 1, ours=True)
        spoiled = slice(None) if case.op.startswith("random") else slice(1)
        answer[0].flat[spoiled] += 1 + abs(answer[0]).max()
        with pytest.raises(WrongAnswerError):
            expected.check(answer, 1, ours=True)


@pytest.mark.parametrize(
    ("error", "complaint"), [(0.01, "off by"), (1e-6, "one input had two answers")]
)
def test_one_wrong_answer_fails_a_workload(error, complaint, folder):
    from checks import WrongAnswerError
    from crowd import Answers
    from worker import Log
    from workloads import workload

    work = workload("mlp", tiny=True)
    work.make_data(folder, seed=0)
    answers = Answers(work, folder)
    (right,) = answers.expected[3]
    with (folder / "0.answers").open("wb") as file:
        log = Log(file)
        for answer in (right, right, right * (1 + error), right):
            log.add_if_new(3, [answer])
    with pytest.raises(WrongAnswerError, match=complaint):
        answers.check_logs(1, same_bits=error < 1e-4)


@pytest.mark.parametrize(
    ("margins", "unfinished", "verdict"),
    [
        ([1, 3], False, "met"),
        ([3, 0.99], True, "MISSED"),
        ([3], True, "not measured"),
        ([3, None], False, "not measured"),
        ([], False, "not measured"),
    ],
)
def test_a_target_is_met_only_if_all_of_it_was_measured(margins, unfinished, verdict, folder):
    from report import Report
    from summary import summarize

    with (folder / "records").open("w+") as file:
        report = Report(file, "search", "")
        for margin in margins:
            report.at_least("search", "row", margin and 4 * margin, "a peer", 4)
        report.add("end", whole=not unfinished)
        file.seek(0)
        targets = summarize(list(map(json.loads, file)))["targets"]
    assert [target["verdict"] for target in targets if target["key"] == "search"] == [verdict]
