"""Imports a skill's script, and finds the function that its `entry` names."""

import importlib.machinery
import importlib.util
import inspect
import sys
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typing_extensions

_PACKAGE = "skill_code"


@dataclass(frozen=True)
class EntryFunction:
    """A function, or a method with the class to make an instance of for each call."""

    function: Callable[..., Any]
    owner: type | None = None

    @property
    def fields(self) -> dict[str, Any] | None:
        """What was given to `@skill`, or None if the function is not decorated."""
        return getattr(self.function, "__skill__", None)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[bool(self.owner) :]

    def hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.function, include_extras=True)


def import_script(folder: Path, script: str) -> types.ModuleType:
    """Import a skill's script. Both `import helper` and `from . import helper` find its neighbours."""
    if sys.version_info < (3, 12):
        # Pydantic can read only this one.
        vars(typing)["TypedDict"] = typing_extensions.TypedDict
    path = folder / script
    sys.path[:0] = [str(path.parent), str(folder)]
    package = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(_PACKAGE, None))
    package.__path__ = [str(folder)]
    sys.modules.setdefault(_PACKAGE, package)
    name = ".".join([_PACKAGE, *Path(script).with_suffix("").parts])
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise ImportError(f"{script} is not a Python file")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def find_target(module: types.ModuleType, method: str) -> EntryFunction:
    """Find `method`: `function`, `Class.method`, `instance.method`, or a method that only one class has."""
    holder_name, _, name = method.replace(":", ".").rpartition(".")
    if holder_name:
        holder = getattr(module, holder_name, None)
    else:
        holder = module if hasattr(module, name) else _only_class_with(module, name)
    function = getattr(holder, name, None)
    if not callable(function):
        raise LookupError(f"the script has no function or method `{method}`")
    if inspect.isclass(function):
        raise LookupError(f"`{method}` is a class; name its method, like `{method}.run`")
    if inspect.isclass(holder) and inspect.isfunction(inspect.getattr_static(holder, name)):
        return EntryFunction(function, holder)
    return EntryFunction(function)


def _only_class_with(module: types.ModuleType, name: str) -> type | None:
    classes = {
        each
        for each in vars(module).values()
        if inspect.isclass(each) and each.__module__ == module.__name__ and hasattr(each, name)
    }
    leaves = classes - {base for each in classes for base in each.__mro__[1:]}
    if len(leaves) > 1:
        choices = " or ".join(sorted(f"`{each.__name__}.{name}`" for each in leaves))
        raise LookupError(f"several classes have `{name}`; write {choices}")
    return next(iter(leaves), None)
