"""A hash of all the code and constants that a kernel is compiled from."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "msgspec", "numba", "numpy"}
_Definition = FunctionType | type


def compute_fingerprint(*roots: Any) -> str:
    """Hash `roots` and every function, class and constant that they refer to, in any module.

    A function's bytecode is hashed, so it needs no source file. If it has one, the file is hashed too,
    because Numba extensions are registered beside the functions that they implement.
    """
    root_hash, stack = _hash_values(roots)
    digest, indexes = hashlib.sha256(root_hash), dict[_Definition, int]()
    while stack:
        if (definition := stack.pop()) in indexes:
            digest.update(indexes[definition].to_bytes(32))
        else:
            indexes[definition] = len(indexes)
            definition_hash, references = _hash_definition(definition)
            digest.update(definition_hash)
            stack += references
    return digest.hexdigest()[:32]


def _hash_values(values: Iterable[Any]) -> tuple[bytes, list[_Definition]]:
    """Return a hash of the constants in `values`, and the functions and classes among them."""
    texts, definitions, stack = [], [], list(values)
    while stack:
        if isinstance(value := _unwrap_function(stack.pop()), _Definition):
            definitions.append(value)
            texts.append(("definition", 0))
        else:
            text, items = _describe_constant(value)
            texts.append((text, len(items)))
            stack += items
    return hashlib.sha256(ascii(texts).encode()).digest(), definitions


def _unwrap_function(value: Any) -> Any:
    """Return the Python function behind a dispatcher, an intrinsic or a decorator; otherwise `value`."""
    if isinstance(value, property):
        return value.fget
    if callable(value) and not isinstance(value, _Definition):
        return getattr(value, "_defn", None) or getattr(value, "__wrapped__", value)
    return value


def _describe_constant(value: Any) -> tuple[str, tuple[Any, ...]]:
    match value:
        case None | int() | float() | str() | bytes() | slice() | np.generic() | np.dtype():
            return repr(value), ()
        case np.ndarray():
            return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}", ()
        case frozenset():
            return repr(sorted(map(repr, value))), ()
        case tuple():
            return repr(getattr(value, "_fields", ())), tuple(value)
        case CodeType():
            return f"{value.co_code.hex()} {value.co_argcount} {value.co_names}", value.co_consts
        case types.BaseTuple():
            return f"{value} {getattr(value, 'fields', ())}", tuple(value)
        case types.Type():
            return repr(value), ()
    return getattr(value, "__name__", type(value).__name__), ()


@cache
def _hash_definition(definition: _Definition) -> tuple[bytes, list[_Definition]]:
    module = definition.__module__ or ""
    if _is_library(module):
        return _hash_values([module, definition.__qualname__])
    if isinstance(definition, FunctionType):
        cells = (cell.cell_contents for cell in definition.__closure__ or ())
        references = (definition.__code__, definition.__defaults__, *cells, *_find_globals(definition))
    else:
        attributes = sorted(item for item in vars(definition).items() if not item[0].startswith("__"))
        references = (*definition.__bases__, *attributes)
    # The module name counts too, because a cache entry imports its modules by name.
    return _hash_values([module, _hash_source_file(module), *references])


def _find_globals(function: FunctionType) -> Iterator[Any]:
    """Yield the globals that `function` references, including attributes of non-library modules."""
    names = list(dict.fromkeys(_find_names([function.__code__])))
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            yield value
            is_own_module = isinstance(value, ModuleType) and not _is_library(value.__name__)
            if is_own_module and all(vars(value) is not visited for visited in namespaces):
                namespaces.append(vars(value))


def _find_names(constants: Iterable[Any]) -> Iterator[str]:
    for code in constants:
        if isinstance(code, CodeType):
            yield from code.co_names
            yield from _find_names(code.co_consts)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


@cache
def _hash_source_file(module: str) -> str:
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
