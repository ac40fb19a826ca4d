"""What a section records as it goes. Each record is printed, and is one line of a JSON file, so a
section that dies loses nothing that it had measured."""

import json
import re
from contextlib import contextmanager

MET, MISSED, NOT_MEASURED = "met", "MISSED", "not measured"
FAILED, PEER_FAILED = "FAILED", "PEER FAILED"


class NotMeasuredError(Exception):
    """Something is absent, and nothing is at fault."""


def seconds_text(seconds):
    scale, unit = (1e6, "us") if seconds < 999e-6 else (1e3, "ms") if seconds < 0.999 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def bytes_text(count):
    return f"{count / 2**20:.{0 if count > 100 << 20 else 2}f} MiB"


def ratio_text(ratio):
    return f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


class Report:
    def __init__(self, file, section, match):
        self._file, self._section, self._match = file, section, re.compile(match)

    def wants(self, name):
        return self._match.search(name)

    def add(self, kind, **fields):
        record = {"kind": kind, "section": self._section} | fields
        print(json.dumps(record), file=self._file, flush=True)

    def _print(self, name, text):
        print(f"{name:<56} {text}", flush=True)

    def row(self, name, text, **figures):
        self.add("row", name=name, **figures)
        self._print(name, text)

    def trouble(self, name, status, reason):
        self.add("trouble", name=name, status=status, reason=reason)
        self._print(name, f"{status}: {reason}")

    @contextmanager
    def attempt(self, name, peer=False):
        """Records whatever goes wrong within, and carries on after it."""
        try:
            yield
        except NotMeasuredError as error:
            self.trouble(name, NOT_MEASURED, str(error))
        except Exception as error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            self.trouble(name, PEER_FAILED if peer else FAILED, reason)

    def rank(self, name, ratio, against, group="large"):
        """A candidate for the ten worst. A ratio above 1 means that arrayd is the faster."""
        self.add("ratio", name=name, ratio=ratio, against=against, group=group)

    def judge(self, target, name, figure, margin, quiet=False):
        """`margin` is 1 or more if the target is met, and None if that is not known."""
        verdict = NOT_MEASURED if margin is None else MET if margin >= 1 else MISSED
        self.add("finding", target=target, name=name, figure=figure, margin=margin, verdict=verdict)
        if verdict != MET or not quiet:
            self._print("    " + name, f"{figure}: {verdict}")

    def at_least(self, target, name, ratio, against, least, quiet=False):
        figure = f"{ratio_text(ratio)} {against}" if ratio else f"no figure beside {against}"
        self.judge(target, name, f"{figure}, target {least:.3g}x", ratio and ratio / least, quiet)

    def at_most(self, target, name, value, limit, text=seconds_text):
        figure = f"{text(value)}, target under {text(limit)}"
        self.add("row", name=name, value=value, limit=limit)
        self.judge(target, name, figure, min(limit / value, 1e9) if value > 0 else 1e9)
