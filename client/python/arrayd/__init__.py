"""Arrays that live in an arrayd daemon, which owns the GPU.

    import arrayd as xp

    table = xp.open("embeddings")
    scores, rows = xp.to_numpy(*xp.topk(table @ xp.asarray(query), 10))

This is the array API standard, with NumPy's dtypes and values, and a name for every call of
libarrayd. Calls are queued, and return before their work is done. Values cross between this process
and the device only where the program says so, as with asarray() and to_numpy().
"""

# ruff: noqa: F403
import math as _math

from . import _core, _numpy, _printing, _processes  # noqa: F401  (the methods of Array need them)
from . import random as random
from ._array import *
from ._creation import *
from ._devices import *
from ._dtypes import *
from ._errors import *
from ._functions import *
from ._graphs import *
from ._indexing import *
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._interchange import *
from ._manipulation import *
from ._operands import *
from ._ordering import *
from ._products import *
from ._reductions import *
from ._sharing import *
from ._tracing import *
from ._transfer import *

__version__ = _core.VERSION
__array_api_version__ = "2025.12"

e = _math.e
inf = _math.inf
nan = _math.nan
pi = _math.pi
newaxis = None
