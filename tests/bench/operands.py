"""A case is an op of library.py with descriptions of its operands, which are made when it runs."""

import math
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

WRITERS = ("fill", "assign", "transfer", "scatter", "scatter_add", "scatter_masked")
POOL_LENGTH = (1 << 24) + 12345  # no multiple of any row's length, so that rows never repeat


def shape_text(shape):
    return "x".join(map(str, shape))


class Word(str):
    """A parameter that is a name in Python, and the number `code` in C."""

    __slots__ = ("code",)


@cache
def _codes():
    header = (Path(__file__).resolve().parents[2] / "client/include/arrayd.h").read_text()
    codes = {}
    for body in re.findall(r"enum \w+ {(.*?)}", re.sub(r"(?s)/\*.*?\*/", "", header), re.DOTALL):
        code = -1
        for name, given in re.findall(r"AD_(\w+)(?: = (\d+))?", body):
            codes[name.lower()] = code = int(given or code + 1)
    return codes


def word(text, prefix=""):
    """`prefix + text` is the name of one of arrayd.h's enum values."""
    made = Word(text)
    made.code = _codes()[prefix + text]
    return made


@cache
def _pool():
    """Adding 0 turns -0 into 0, which not every peer ties with it."""
    return np.random.default_rng(0).standard_normal(POOL_LENGTH, np.float32) + np.float32(0)


def _normal(shape, place):
    """Drawing afresh would take longer than most of the ops do."""
    count, start = math.prod(shape), place * 1009
    if count < 1 << 16:
        return np.random.default_rng(place).standard_normal(shape, np.float32)
    if start + count <= POOL_LENGTH:
        return _pool()[start : start + count].reshape(shape)
    values = np.resize(np.roll(_pool(), -start), count)
    for number, first in enumerate(range(0, count, POOL_LENGTH)):
        values[first : first + POOL_LENGTH] *= np.float32(1 - number / 101)  # adds no ties
    return values.reshape(shape)


@dataclass
class Operand:
    shape: tuple
    dtype: str = "float32"
    values: str = "normal"
    amount: float = 0  # the bound of "below", the share of True in "flags", the start of "unit"
    on_host: bool = False

    def __str__(self):
        notes = {"below": f"<{self.amount}", "flags": f"@{self.amount}", "masked": ",half-inf"}
        dtype = "" if self.dtype in ("float32", "bool") else f":{self.dtype}"
        return shape_text(self.shape) + dtype + notes.get(self.values, "") + ":host" * self.on_host

    def make(self, place):
        rng, dtype = np.random.default_rng(place), np.dtype(self.dtype)
        if self.values == "zeros":
            return np.zeros(self.shape, dtype)
        if self.values == "flags":
            return rng.random(self.shape, np.float32) < self.amount
        if self.values == "below":
            return rng.integers(0, self.amount, self.shape).astype(dtype, copy=False)
        if self.values == "unit":  # within the domain of every function
            if dtype.kind == "i":
                return rng.integers(1, 30, self.shape, dtype)
            values = abs(_normal(self.shape, place)) * np.float32(0.15) + (0.01 + self.amount)
            return values.astype(dtype, copy=False)
        if dtype.kind in "iu":
            return rng.integers(0, np.iinfo(dtype).max, self.shape, dtype)
        if dtype.kind == "c":
            return (_normal(self.shape, place) + 1j * _normal(self.shape, place + 7)).astype(dtype)
        if dtype == np.float64:
            return rng.standard_normal(self.shape)
        values = _normal(self.shape, place).astype(dtype, copy=False)
        if self.values == "masked":
            return np.where(np.arange(values.size) % 2, values, -np.inf)
        return np.sort(values) if self.values == "sorted" else values


@dataclass
class Goal:
    """arrayd's C API is to be `least` times as fast as the fastest side that `against` matches."""

    against: str
    least: float
    or_floor: float = math.inf  # being at this share of the floor's speed also meets it


@dataclass
class Case:
    op: str
    operands: list
    parameters: tuple
    goals: list = field(default_factory=list)

    @property
    def name(self):
        operands = list(map(str, self.operands))
        if len(operands) > 3:
            operands = [f"{len(operands)} of {operands[0]}"]
        words = [p for p in self.parameters if isinstance(p, Word)]
        numbers = [str(p).replace(" ", "") for p in self.parameters if p not in (*words, ())]
        head = words if self.op in ("function", "reduce") else [self.op, *words]
        return " ".join([*head, *operands, *numbers])

    @property
    def writes(self):
        return self.op in WRITERS

    def numbers(self):
        """The parameters as ops.c takes them."""
        groups = (p if isinstance(p, tuple) else [p] for p in self.parameters)
        return [getattr(p, "code", p) for group in groups for p in group]

    def aiming(self, *goals):
        self.goals += goals
        return self


def case(op, *arguments):
    operands = [argument for argument in arguments if isinstance(argument, Operand)]
    return Case(op, operands, arguments[len(operands) :])
