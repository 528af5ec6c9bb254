"""Makes the command start quickly. This changes the whole process, so the Python API leaves it alone.

Libraries probe for optional friends that we never hand them: pyarrow imports pandas to make its first array, and
Numba imports SciPy and awkward to compile its first kernel. Those probes are slow, so they are told
that nothing is there; an import from anywhere else, such as a custom step, goes through.
"""

import atexit
import gc
import os
import sys
import warnings
from traceback import walk_stack

# By module: who asks, and who called them.
_PROBES = {
    "pandas": ("curate.", "pyarrow"),
    "scipy.linalg": ("numba.np.linalg < numba.np.arraymath",),
    "awkward": ("numba.core.entrypoints",),
}


class _Probes:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in _PROBES:
            callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
            chain = " < ".join(caller for caller in callers if not caller.startswith(("importlib", "_frozen")))
            if chain.startswith(_PROBES[name]):
                raise ModuleNotFoundError(f"{name} is left out to start quickly", name=name)


def start_lean() -> None:
    sys.meta_path.insert(0, _Probes)
    warnings.filterwarnings("ignore", "Numba extension module 'awkward")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # one worker is one core, and idle threads spin
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting on the way out
