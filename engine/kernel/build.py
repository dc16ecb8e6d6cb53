"""Python functions that write kernels become compiled functions. tests/kernel/test_language.py shows how."""

import ctypes
import hashlib
import inspect
import json
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from engine.kernel import cache, host
from engine.kernel.flow import Array, Parameter, function
from engine.kernel.listing import Listing, listing
from engine.kernel.memory import PER_LINE
from engine.model.collector import collector_paused

_SCALARS: dict[str, Any] = {"i32": np.int32, "i64": np.int64, "float": np.float32, "double": np.float64}
_KEPT_IN_MEMORY = 64  # for each writer
_lock = threading.RLock()


class Library:
    """Loaded functions, and the `facts` that their writer returned."""

    def __init__(self, entry: bytes) -> None:
        head, code = entry.split(b"\n", 1)
        self._names, self.facts = json.loads(head)
        self._loaded = host.load(code, self._names) if self._names else {}

    def address(self, name: str) -> int:
        """Zero if there is no such function."""
        return self._loaded[name] if name in self._names else 0


class LibraryWriter:
    """Wraps `write(*constants)`, which defines functions and may return facts that JSON can hold.

    The code may depend only on the constants, and on the source files beside `write` and beside this one.
    """

    def __init__(self, write: Callable[..., Any], optimise: bool = False) -> None:
        if write.__closure__:
            raise TypeError("the cache cannot see into a closure: pass its values as constants")
        self._write, self._optimise = write, optimise
        self._loaded: OrderedDict[str, Any] = OrderedDict()
        # Read now, so that a long-running process never files its old code under newer source.
        here = Path(__file__).parent
        files = {*here.glob("*.py"), *Path(inspect.getfile(write)).parent.glob("*.py")}
        files |= {here.parent / "model" / name for name in ("expr.py", "definitions.py")}
        source = b"".join(file.read_bytes() for file in sorted(files))
        self._identity = (
            host.IDENTITY,
            write.__module__,
            write.__qualname__,
            hashlib.sha256(source).digest(),
        )

    def compile(self, *constants: Any) -> Any:
        key = cache.fingerprint((self._identity, constants))
        with _lock:
            if key not in self._loaded:
                self._loaded[key] = self._load(cache.read(key) or self._build(key, constants))
                if len(self._loaded) > _KEPT_IN_MEMORY:
                    self._loaded.popitem(last=False)
            self._loaded.move_to_end(key)
            return self._loaded[key]

    @collector_paused()
    def _build(self, key: str, constants: tuple[Any, ...]) -> bytes:
        text = Listing()
        token = listing.set(text)
        try:
            facts = self._run(constants)
        finally:
            listing.reset(token)
        effort = 2 if self._optimise else 0 if text.is_hurried else 1
        code = host.assemble("\n".join([*text.declarations.values(), *text.finished]), effort)
        entry = json.dumps([text.functions, facts]).encode() + b"\n" + code
        cache.write(key, entry)
        return entry

    def _run(self, constants: tuple[Any, ...]) -> Any:
        return self._write(*constants)

    def _load(self, entry: bytes) -> Any:
        return Library(entry)


class Kernel(Library):
    """One compiled function, which releases the GIL. It takes numbers and C-contiguous arrays.

    `unchecked` takes addresses in place of arrays, for callers to whom a microsecond an array matters.
    """

    def __init__(self, entry: bytes, parameters: tuple[Parameter, ...]) -> None:
        super().__init__(entry)
        self._dtypes = [
            np.dtype(_SCALARS[p.element.kind]) if isinstance(p, Array) else None for p in parameters
        ]
        types = [
            ctypes.c_void_p if isinstance(p, Array) else np.ctypeslib.as_ctypes_type(_SCALARS[p.kind])
            for p in parameters
        ]
        self.unchecked = ctypes.CFUNCTYPE(None, *types)(self.address("kernel"))

    def __call__(self, *arguments: Any) -> None:
        pairs = zip(arguments, self._dtypes, strict=True)
        self.unchecked(
            *[value if dtype is None else _checked_address(value, dtype) for value, dtype in pairs]
        )


def _checked_address(array: np.ndarray, dtype: np.dtype) -> int:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"the kernel takes a C-contiguous array of {dtype}")
    return address_of(array)


def address_of(array: np.ndarray) -> int:
    """Several times as quick as asking NumPy."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # read-only, or empty
        return array.ctypes.data


class KernelWriter(LibraryWriter):
    def __init__(self, write: Callable[..., Any], parameters: tuple[Parameter, ...], optimise: bool) -> None:
        super().__init__(write, optimise)
        self._parameters = parameters

    def _run(self, constants: tuple[Any, ...]) -> Any:
        with function("kernel", *self._parameters) as arguments:
            return self._write(*constants, *arguments)

    def _load(self, entry: bytes) -> Kernel:
        return Kernel(entry, self._parameters)


def kernel(*parameters: Parameter, optimise: bool = True) -> Callable[[Callable[..., Any]], KernelWriter]:
    """Decorates `write(*constants, *parameters)`. Then `write.compile(*constants)` gives a Kernel."""
    return lambda write: KernelWriter(write, parameters, optimise)


def aligned_zeros(count: int) -> np.ndarray:
    """Float64 zeros that start on a cache line, where vectors load fastest."""
    spare = np.zeros(count + PER_LINE)
    return spare[-spare.ctypes.data // spare.itemsize % PER_LINE :][:count]
