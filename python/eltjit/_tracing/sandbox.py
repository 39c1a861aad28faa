"""Gives a function a copy of all that it can reach: its arguments, closure, globals and their attributes.

Each read adds a check to the routine, so nothing goes stale. Each write stays in the copy, and the routine
repeats it at its end. Whatever cannot be followed so, such as a random number or a file, ends the trace
before it has had any effect.
"""

from __future__ import annotations

import builtins
import collections
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from eltjit import _core
from eltjit._graph.expressions import Variable
from eltjit._graph.graph import Verbatim
from eltjit._tracing import trusted
from eltjit._tracing.numbers import Number, are_plain, calculate, is_number
from eltjit._tracing.outcomes import MARK, give_up
from eltjit._tracing.watching import Origin, Watcher

MAX_ITEMS = 4096
MISSING = object()
_PLAIN_DESCRIPTORS = (
    *(types.FunctionType, staticmethod, classmethod, types.MemberDescriptorType, types.GetSetDescriptorType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
)
# A function to call at the end, where to find the object that it changes, a key, and the new value.
Effect = tuple[Callable[..., Any], Origin, Any, Any]


class Front(Protocol):
    """What differs between NumPy and PyTorch."""

    def stand_in(self, value: Any, origin: Origin, is_argument: bool) -> Any:
        """For an array, or for a function of the library's that needs one. Otherwise MISSING."""


class Sandbox:
    def __init__(self, watcher: Watcher, front: Front, numbers_seen: dict[str, Any]) -> None:
        self.watcher, self._front = watcher, front
        self._numbers_seen = numbers_seen  # By their names, in earlier traces too. MISSING where they varied.
        self._copies: dict[
            int, tuple[Any, Origin, Any]
        ] = {}  # By the real object's id: it, its origin, its copy.
        self._origins: dict[int, Origin] = {}  # By the copy's id.
        self._effects: list[Callable[[], Iterator[Effect]]] = []
        self._globals: dict[int, _Globals] = {}
        self._compares_identities = False
        self._builtins = {
            id(isinstance): lambda value, kinds: issubclass(_type_of(value), _unwrapped(kinds)),
            id(issubclass): lambda kind, kinds: issubclass(_unwrapped(kind), _unwrapped(kinds)),
            id(callable): lambda value: callable(_unwrapped(value)),
            id(type): lambda value: self.wrap(_type_of(value), Verbatim(_type_of(value)), "a type"),
        }

    def wrap(self, value: Any, origin: Origin, name: str, is_argument: bool = False) -> Any:
        """What the function gets in place of an object."""
        if is_number(value):
            return self._number(value, origin, name, is_argument)
        if id(value) in self._copies:
            _, first, copy = self._copies[id(value)]
            if first is not origin and (isinstance(first, Variable) or isinstance(origin, Variable)):
                self.watcher.expect(self.watcher.fetch(operator.is_, first, origin), True)
            return copy
        copy = self._front.stand_in(value, origin, is_argument)
        if copy is MISSING:
            copy = self._builtins.get(id(value), MISSING)
            if copy is not MISSING or trusted.is_trusted(value):
                self.watcher.expect(origin, value)
                copy = _with_numbers(value) if copy is MISSING else copy
            else:
                copy = self._copy(value, origin, name, is_argument)
        if copy is not value:
            self._remember(value, origin, copy)
        return copy

    def origin_of(self, copy: Any) -> Origin | None:
        return self._origins.get(id(copy))

    def effects(self) -> list[Effect]:
        """What the function has written outside itself."""
        found = [effect for changes in self._effects for effect in changes()]
        variables = [origin for _, origin, _ in self._copies.values() if isinstance(origin, Variable)]
        if (found or self._compares_identities) and len(variables) > 1:
            self.watcher.expect(self.watcher.fetch(_core.are_distinct, *variables), True)
        return found

    def _remember(self, value: Any, origin: Origin, copy: Any) -> None:
        self._copies[id(value)] = value, origin, copy
        self._origins[id(copy)] = origin

    def _number(self, value: Any, origin: Origin, name: str, is_argument: bool) -> Any:
        """An argument comes at run time. Another number is a constant, until it is seen to change."""
        if isinstance(origin, Variable):
            if not is_argument and self._numbers_seen.setdefault(name, value) != value:
                self._numbers_seen[name] = MISSING
            if is_argument or self._numbers_seen[name] is MISSING:
                return Number(self.watcher, value, origin)
        self.watcher.expect(origin, value)
        return value

    def _copy(self, value: Any, origin: Origin, name: str, is_argument: bool) -> Any:
        kind = type(value)
        if kind is types.ModuleType:
            self.watcher.expect(origin, value)
            return _Proxy(self, value, Verbatim(value), value.__name__)
        self.watcher.expect_of(type, origin, value)

        def part(attribute: str) -> Any:
            found = self.watcher.fetch(getattr, origin, attribute)
            return self.wrap(getattr(value, attribute), found, f"{name}.{attribute}")

        if kind is types.FunctionType:
            return self._function(value, origin)
        if kind is types.MethodType:
            return types.MethodType(part("__func__"), part("__self__"))
        if kind is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if isinstance(value, _core.Dispatcher):
            return part("_function")
        if kind is set:
            self.watcher.expect(self.watcher.fetch(frozenset, origin), frozenset(value))
            return frozenset(value)
        if kind in (tuple, list, dict, collections.OrderedDict) or trusted.is_named_tuple(kind):
            return self._container(value, origin, name, is_argument)
        if isinstance(value, type):
            self.watcher.expect(origin, value)
        return _Proxy(self, value, origin, name)

    def _container(self, value: Any, origin: Origin, name: str, is_argument: bool) -> Any:
        if len(value) > MAX_ITEMS:
            give_up(f"{name} has more than {MAX_ITEMS} items to watch")
        is_dict = isinstance(value, dict)
        keys = tuple(value) if is_dict else range(len(value))
        if not all(is_number(key) or trusted.is_trusted(key) or type(key) is tuple for key in keys):
            give_up(f"the keys of {name} are objects")
        self.watcher.expect(
            self.watcher.fetch(tuple if is_dict else len, origin), keys if is_dict else len(keys)
        )
        items = {
            key: self.wrap(
                value[key], self.watcher.fetch(operator.getitem, origin, key), f"{name}[{key!r}]", is_argument
            )
            for key in keys
        }
        if isinstance(value, tuple):
            return tuple.__new__(type(value), items.values())
        copy = type(value)(items if is_dict else items.values())

        def changes() -> Iterator[Effect]:
            if (tuple(copy) if is_dict else range(len(copy))) != keys:
                give_up(f"the function adds to {name} or takes from it")
            return ((operator.setitem, origin, key, copy[key]) for key in keys if copy[key] is not items[key])

        self._effects.append(changes)
        return copy

    def _function(self, function: Any, origin: Origin) -> Any:
        watcher, code, name = self.watcher, function.__code__, function.__qualname__
        has_try, compares_identities = _inspect(code)
        if has_try:
            give_up(f"{name} has a try statement, which would not catch what a later call raises")
        self._compares_identities |= compares_identities
        watcher.expect(watcher.fetch(getattr, origin, "__code__"), code)
        if isinstance(origin, Variable):
            watcher.expect(
                watcher.fetch(
                    operator.is_, watcher.fetch(getattr, origin, "__globals__"), function.__globals__
                ),
                True,
            )
        cells = [
            self._copies[id(cell)][2] if id(cell) in self._copies else types.CellType()
            for cell in function.__closure__ or ()
        ]
        copy = types.FunctionType(
            code, self.globals_of(function.__globals__), function.__name__, None, tuple(cells)
        )
        self._remember(function, origin, copy)  # Already now, as it may be in its own closure.
        for position, (cell, own) in enumerate(zip(function.__closure__ or (), cells, strict=True)):
            found: Origin = Verbatim(cell)
            if isinstance(origin, Variable):
                found = watcher.fetch(
                    operator.getitem, watcher.fetch(getattr, origin, "__closure__"), position
                )
            if id(cell) not in self._copies:
                self._fill_cell(cell, found, own, f"{code.co_freevars[position]} of {name}")
            else:
                self.wrap(cell, found, name)
        for attribute in ("__defaults__", "__kwdefaults__"):
            if (defaults := getattr(function, attribute)) is not None:
                setattr(
                    copy,
                    attribute,
                    self.wrap(defaults, watcher.fetch(getattr, origin, attribute), f"{name}.{attribute}"),
                )
        for attribute, value in vars(function).items():
            if attribute != "__wrapped__":
                setattr(
                    copy,
                    attribute,
                    self.wrap(value, watcher.fetch(getattr, origin, attribute), f"{name}.{attribute}"),
                )
        before = dict(vars(copy))
        self._effects.append(
            lambda: (
                (setattr, origin, key, new)
                for key, new in vars(copy).items()
                if before.get(key, MISSING) is not new
            )
        )
        return copy

    def _fill_cell(self, cell: Any, origin: Origin, own: Any, name: str) -> None:
        self._remember(cell, origin, own)
        found = self.watcher.fetch(getattr, origin, "cell_contents")
        own.cell_contents = before = self.wrap(cell.cell_contents, found, name)
        self._effects.append(
            lambda: iter(
                [(setattr, origin, "cell_contents", own.cell_contents)] * (own.cell_contents is not before)
            )
        )

    def globals_of(self, real: dict[str, Any]) -> _Globals:
        if id(real) not in self._globals:
            own = self._globals[id(real)] = _Globals(self, real)
            self._effects.append(own.changes)
        return self._globals[id(real)]

    def add_effects(self, changes: Callable[[], Iterator[Effect]]) -> None:
        self._effects.append(changes)


@functools.lru_cache(maxsize=1024)
def _inspect(code: types.CodeType) -> tuple[bool, bool]:
    """Whether the code, or any inside it, has a try statement; and whether it uses `is`."""
    names = [dis.opname[number] for number in code.co_code[::2]]
    inner = [_inspect(one) for one in code.co_consts if isinstance(one, types.CodeType)]
    has_try = names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START")
    return has_try or any(one for one, _ in inner), "IS_OP" in names or any(one for _, one in inner)


def _with_numbers(value: Any) -> Any:
    """A function of the module math then keeps a run-time number one."""
    if not isinstance(value, types.BuiltinFunctionType) or value.__module__ != "math":
        return value
    return lambda *operands, **named: (
        calculate(value, *operands) if are_plain(operands) and not named else value(*operands, **named)
    )


def _unwrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_unwrapped, value))
    return _state(value).target if type(value) is _Proxy else value


def _type_of(value: Any) -> type:
    kind: type = type(_unwrapped(value)) if type(value) is _Proxy else value.__class__
    return getattr(value, "real_type", kind) if kind.__name__ == "FakeTensor" else kind


class _Globals(dict[str, Any]):
    """A module's names. Its own items are those that the function has assigned."""

    def __init__(self, sandbox: Sandbox, real: dict[str, Any]) -> None:
        def importing(name: str, _: Any = None, __: Any = None, names: Any = (), level: int = 0) -> Any:
            module = __import__(name, real, None, names, level)
            return sandbox.wrap(module, Verbatim(module), name)

        self._fixed = {
            MARK: True,
            "__builtins__": {"__import__": importing},
            "__name__": real.get("__name__"),
        }
        super().__init__(self._fixed)
        self._sandbox, self._real, self._get = sandbox, real, real.get
        self._read: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        if name not in self._read:
            builtin = vars(builtins).get(name, MISSING)
            value = self._real.get(name, builtin)
            if value is MISSING:
                raise KeyError(name)
            self._read[name] = self._sandbox.wrap(
                value, self._sandbox.watcher.fetch(self._get, name, builtin), name
            )
        return self._read[name]

    def changes(self) -> Iterator[Effect]:
        assigned = (name for name in self if name not in self._fixed)
        return ((operator.setitem, Verbatim(self._real), name, self[name]) for name in assigned)


class _Object:
    """What a proxy knows. Its attributes are fetched when the function asks for them."""

    def __init__(self, sandbox: Sandbox, target: Any, origin: Origin, name: str) -> None:
        self.sandbox, self.target, self.origin, self.name = sandbox, target, origin, name
        self._read: dict[str, Any] = {}
        self._assigned: dict[str, Any] = {}
        sandbox.add_effects(lambda: ((setattr, origin, key, value) for key, value in self._assigned.items()))

    def get(self, proxy: Any, attribute: str) -> Any:
        target, sandbox, name = self.target, self.sandbox, f"{self.name}.{attribute}"
        if isinstance(target, types.ModuleType):
            if not trusted.is_library(target) and attribute in vars(target):
                return sandbox.globals_of(vars(target))[attribute]
            value = getattr(target, attribute)
            return sandbox.wrap(value, Verbatim(value), name)
        if attribute in self._assigned:
            return self._assigned[attribute]
        static = inspect.getattr_static(target, attribute, MISSING)
        if isinstance(static, property) and not isinstance(target, type):
            return sandbox.wrap(static.fget, Verbatim(static.fget), name)(proxy)
        if attribute not in self._read:
            is_computed = hasattr(type(static), "__get__") and not isinstance(static, _PLAIN_DESCRIPTORS)
            hook = getattr(type(target), "__getattr__", None) if static is MISSING else None
            # PyTorch's hook only looks among a module's parameters.
            if (
                is_computed
                or attribute == "__dict__"
                or (hook and not hook.__module__.startswith("torch.nn."))
                or isinstance(type(target).__getattribute__, types.FunctionType)
            ):
                give_up(f"{name} is computed in a way that cannot be watched")
            value = getattr(target, attribute, MISSING)
            found = sandbox.watcher.fetch(getattr, self.origin, attribute, MISSING)
            if value is MISSING:
                sandbox.watcher.expect(found, MISSING)
                raise AttributeError(attribute)
            self._read[attribute] = sandbox.wrap(value, found, name)
        return self._read[attribute]

    def set(self, attribute: str, value: Any) -> None:
        kind: Any = type(self.target)
        static = inspect.getattr_static(kind, attribute, None)
        is_plain = kind.__setattr__ is object.__setattr__ or kind is types.SimpleNamespace
        if not is_plain or (
            hasattr(static, "__set__") and not isinstance(static, types.MemberDescriptorType)
        ):
            give_up(f"the function sets {self.name}.{attribute}")
        self._assigned[attribute] = value

    def special(self, proxy: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
        """One of the methods that Python looks up on the type."""
        kind = type(self.target)
        found = getattr(kind, method, None) if any(method in vars(one) for one in kind.__mro__[:-1]) else None
        if isinstance(found, types.FunctionType):
            return self.sandbox.wrap(found, Verbatim(found), f"{self.name}.{method}")(
                proxy, *arguments, **keywords
            )
        if found is None and method == "__bool__":
            return not hasattr(kind, "__len__") or len(proxy) != 0
        if found is None and method in ("__eq__", "__ne__", "__hash__"):
            self.sandbox._compares_identities = True
            return getattr(object, method)(proxy, *arguments)
        return give_up(f"{self.name} is not known to be free of state and side effects")


def _state(proxy: Any) -> _Object:
    state: _Object = object.__getattribute__(proxy, "state")
    return state


class _Proxy:
    """Stands for a module, a class or any other object."""

    __slots__ = ("state",)

    def __init__(self, sandbox: Sandbox, target: Any, origin: Origin, name: str) -> None:
        object.__setattr__(self, "state", _Object(sandbox, target, origin, name))

    def __getattribute__(self, attribute: str) -> Any:
        return _Proxy if attribute == "__class__" else _state(self).get(self, attribute)

    def __setattr__(self, attribute: str, value: Any) -> None:
        _state(self).set(attribute, value)


def _forward_special(method: str) -> None:
    setattr(
        _Proxy,
        method,
        lambda self, *arguments, **keywords: _state(self).special(self, method, *arguments, **keywords),
    )


for _method in "bool call contains delattr eq format getitem hash iter len ne repr setitem str".split():
    _forward_special(f"__{_method}__")
