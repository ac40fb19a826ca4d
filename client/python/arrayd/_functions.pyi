# The extension makes this module, from the table in src/functions.h and from src/views.c.
from typing import Literal, overload

from ._array import Array
from ._dtypes import Scalar
from ._operands import Integers

def reshape(
    x: Array, /, shape: Integers, order: Literal["C", "F"] = "C", *, copy: bool | None = None
) -> Array:
    """The same elements in another shape, in which one length may be -1.

    It is a view if the strides allow. Otherwise it is a copy, or with copy=False an error.
    """

def abs(x: Array, /) -> Array:
    """The absolute value, or a complex number's modulus."""

def acos(x: Array, /) -> Array:
    """The inverse cosine."""

def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""

def asin(x: Array, /) -> Array:
    """The inverse sine."""

def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""

def atan(x: Array, /) -> Array:
    """The inverse tangent."""

def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""

def bitwise_invert(x: Array, /) -> Array:
    """~x: every bit flipped."""

def ceil(x: Array, /) -> Array:
    """The least whole number that is not below x."""

def conj(x: Array, /) -> Array:
    """The complex conjugate."""

def cos(x: Array, /) -> Array:
    """The cosine, of radians."""

def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""

def erf(x: Array, /) -> Array:
    """The error function."""

def exp(x: Array, /) -> Array:
    """e to the power x."""

def expm1(x: Array, /) -> Array:
    """exp(x) - 1, accurate near 0."""

def floor(x: Array, /) -> Array:
    """The greatest whole number that is not above x."""

def gelu(x: Array, /) -> Array:
    """The Gaussian error linear unit: the exact one, by erf."""

def imag(x: Array, /) -> Array:
    """The imaginary part."""

def isfinite(x: Array, /) -> Array:
    """Whether x is neither infinite nor NaN."""

def isinf(x: Array, /) -> Array:
    """Whether x is infinite."""

def isnan(x: Array, /) -> Array:
    """Whether x is NaN."""

def log(x: Array, /) -> Array:
    """The natural logarithm."""

def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""

def log1p(x: Array, /) -> Array:
    """log(1 + x), accurate near 0."""

def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""

def logical_not(x: Array, /) -> Array:
    """Whether x is false."""

def negative(x: Array, /) -> Array:
    """-x."""

def positive(x: Array, /) -> Array:
    """+x: a copy."""

def real(x: Array, /) -> Array:
    """The real part."""

def reciprocal(x: Array, /) -> Array:
    """1 / x, in the dtype of x."""

def relu(x: Array, /) -> Array:
    """maximum(x, 0)."""

def round(x: Array, /) -> Array:
    """The nearest whole number; halves go to the even one."""

def sigmoid(x: Array, /) -> Array:
    """1 / (1 + exp(-x))."""

def sign(x: Array, /) -> Array:
    """-1, 0 or 1; for a complex number, x / abs(x)."""

def signbit(x: Array, /) -> Array:
    """Whether the sign bit is set, as it is in -0.0."""

def sin(x: Array, /) -> Array:
    """The sine, of radians."""

def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""

def sort_key(x: Array, /) -> Array:
    """An unsigned integer that orders as sort() does."""

def sqrt(x: Array, /) -> Array:
    """The square root."""

def square(x: Array, /) -> Array:
    """x * x."""

def tan(x: Array, /) -> Array:
    """The tangent, of radians."""

def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""

def total_order_key(x: Array, /) -> Array:
    """An unsigned integer in IEEE 754's total order."""

def trunc(x: Array, /) -> Array:
    """The nearest whole number towards 0."""

def add(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 + x2."""

def atan2(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """The angle of the point (x2, x1), in radians."""

def bitwise_and(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 & x2."""

def bitwise_left_shift(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 << x2."""

def bitwise_or(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 | x2."""

def bitwise_right_shift(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 >> x2, which keeps the sign."""

def bitwise_xor(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 ^ x2."""

def copysign(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """The magnitude of x1 with the sign of x2."""

def divide(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 / x2. Integers give floats."""

def equal(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 == x2."""

def floor_divide(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 // x2. An integer divided by 0 gives 0."""

def greater(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 > x2."""

def greater_equal(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 >= x2."""

def hypot(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """sqrt(x1**2 + x2**2), without overflow on the way."""

def less(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 < x2."""

def less_equal(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 <= x2."""

def logaddexp(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """log(exp(x1) + exp(x2)), without overflow on the way."""

def logical_and(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """Whether both are true."""

def logical_or(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """Whether either is true."""

def logical_xor(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """Whether exactly one is true."""

def maximum(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """The greater of the two, or NaN if either is."""

def minimum(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """The lesser of the two, or NaN if either is."""

def multiply(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 * x2."""

def nextafter(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """The float next to x1, towards x2."""

def not_equal(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 != x2."""

def pow(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 ** x2. Negative powers of integers are truncated."""

def remainder(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 % x2, which has the sign of x2."""

def subtract(x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 - x2."""

@overload
def where(condition: Array, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Array, x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    """x1 where the condition is true, and x2 elsewhere."""
