"""Compiling kernels, and keeping the machine code between runs. Every private Numba call is in this file."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy
from numba.core import caching, compiler_lock, registry

from kmeans_spark.kernels.machine_code import MachineCode

Function = TypeVar("Function", bound=Callable[..., Any])

_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "DEBUGINFO_DEFAULT")  # of Numba
_CHECKSUM_BYTES = 32
_TESTED_UP_TO = (0, 68)
_PRIVATE_NAMES = {
    "_CacheLocator": ("get_cache_path", "get_source_stamp", "get_disambiguator", "from_function"),
    "CompileResultCacheImpl": ("_locator_classes", "filename_base", "rebuild", "reduce", "check_cachable"),
    "FunctionCache": ("_impl_class", "_load_overload", "_save_overload", "cache_path"),
}


def missing_private_names() -> list[str]:
    """What our cache needs of Numba's internals, and this version lacks."""
    needed = [(owner, name) for owner, names in _PRIVATE_NAMES.items() for name in names]
    return [f"{owner}.{name}" for owner, name in needed if not hasattr(getattr(caching, owner, None), name)]


# A later Numba that has changed them still gives the same results, but compiles in every process.
_CAN_CACHE = numba.version_info.short <= _TESTED_UP_TO or not missing_private_names()


def has_cpu_feature(name: str) -> bool:
    """Whether kernels are compiled for a CPU with this LLVM feature, such as avx512f."""
    return f"+{name}" in registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def load_compiler() -> None:
    """Do now what the first call of any kernel would do."""
    registry.cpu_target.target_context.refresh()


@cache
def machine_code() -> MachineCode:
    """The store for this source, these libraries and settings, and this CPU. Code for any other is never seen."""
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, numpy.__version__
    settings = [str(getattr(numba.config, name, None)) for name in _SETTINGS]
    target = registry.cpu_target.target_context.codegen().magic_tuple()
    # Kernels call each other across files, which Numba's own check of a cache does not follow.
    parts = [repr((versions, settings, target)).encode(), *_sources(resources.files(__package__))]
    return MachineCode(hashlib.sha256(b"".join(parts)).hexdigest()[:24], numba.config.CACHE_DIR)


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes()


class _Locator(getattr(caching, "_CacheLocator", object)):  # type: ignore[misc]
    """Numba's own locators refuse a package in a zip on a machine with no writable home."""

    def get_cache_path(self) -> str:
        return str(machine_code().folder)

    def get_source_stamp(self) -> str:
        return ""

    def get_disambiguator(self) -> str:
        return "kernel"

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls()


class _CacheFiles(getattr(caching, "CompileResultCacheImpl", object)):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(getattr(caching, "FunctionCache", object)):  # type: ignore[misc]
    _impl_class = _CacheFiles

    # One file a signature. Numba's shared index can pair a signature with another's code when several workers compile.
    def _file_name(self, signature: Any) -> str:
        return f"{self._impl.filename_base}-{hashlib.sha256(str(signature).encode()).hexdigest()[:16]}"

    def _load_overload(self, signature: Any, context: Any) -> Any:
        content = machine_code().read(self._file_name(signature)) or b""
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        # A crash can leave a file damaged.
        return self._impl.rebuild(context, pickle.loads(code)) if hashlib.sha256(code).digest() == checksum else None

    def _save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            code = caching.dumps(self._impl.reduce(compiled))
            machine_code().write(self._file_name(signature), hashlib.sha256(code).digest() + code)


def _compile_in_turn(compile_now: Callable[[Any], Any], name: str, signature: Any) -> Any:
    """A process that needs a kernel which another is compiling waits, and then loads it."""
    # Numba's lock comes first, since a thread that holds it may need this kernel for the one that it compiles.
    with compiler_lock.global_compiler_lock, machine_code().locked(name):
        return compile_now(signature)


def kernel(function: Function) -> Function:
    """Compile on first use. There is no fastmath: it would let sums depend on how a loop was vectorised."""
    # The cache notices changes within this package only, so a kernel elsewhere could run stale code.
    assert function.__module__.startswith(f"{__package__}."), f"move {function.__name__} into {__package__}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if _CAN_CACHE:
        compiled._cache = _Cache(function)
        compiled.compile = partial(_compile_in_turn, compiled.compile, f"{function.__module__}.{function.__name__}")
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of other kernels that is too small to be worth a call."""
    return cast(
        Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False, no_cfunc_wrapper=True)(function)
    )
