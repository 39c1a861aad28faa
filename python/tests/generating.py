"""Random functions for NumPy or PyTorch, which that library then judges.

A function is written a line at a time, and each line is run at once, so that the next can suit its result. A
line that raises an error sometimes stays, as the last.

An exact function has any types and special values, and must give the same bits. A result that may be rounded
in another way gets a tolerance, and is not used again. A smooth function has tame floats and no steps, so
that any result can be used again, and gradients can be compared.
"""

import dataclasses
import functools
import math
import random
import re
import warnings

import numpy as np

REALS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.5, 0.1, 8.0, 255.0, 1000.0, 1e-40, 1e20]
REALS += [math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, 3, -7, 31, 127, 128, 255, 256, 257, 16777217, 1000000007, -(2**31), 2**40 + 1]


@dataclasses.dataclass(frozen=True)
class Forms:
    """Lines between semicolons or line breaks, with the fields of `Writer.fields`.

    `{x}` and `{y}` are arrays, and `{k}` is a number. `«a b c»` stands for one of those words.
    """

    views: str  # These only move values, or change them in place without rounding.
    exact: str
    rounded: str
    smooth: str


class LostError(Exception):
    pass


class Writer:
    def __init__(self, seed, library, is_smooth=None):
        self.random, self.library = random.Random(seed), library
        self.is_smooth = self.random.random() < 0.35 if is_smooth is None else is_smooth
        self.types = [self.random.choice(["float32", "float64"])] if self.is_smooth else library.types
        if not self.is_smooth and self.random.random() < 0.6:
            self.types = self.random.sample(self.types, 2)
        extents = [1, 2, 3, 4, 6, 17, *[0] * (self.random.random() < 0.1)]
        self.shape = [
            self.random.choice(extents) for _ in range(self.random.choice([1, 1, 2, 2, 2, 3, 3, 4]))
        ]
        self.recipes = [self._recipe(position) for position in range(3)]
        self.kinds = [self.random.choice([int, float, float]) for _ in range(2)]
        self.lines, self.slack, self.takes_any_error = [], {}, False

    def _recipe(self, position):
        """The type of an argument, which axes it has, and how it lies in memory."""
        choose = self.random
        rank = len(self.shape) if position == 0 else choose.choice([0, 1, *[len(self.shape)] * 3])
        spans = [position == 0 or choose.random() < 0.8 for _ in range(rank)]
        order = choose.sample(range(rank), rank) if choose.random() < 0.4 else list(range(rank))
        steps = [choose.choice([1] * 6 + self.library.steps) for _ in range(rank)]
        return choose.choice(self.types), spans, order, steps

    def number(self, choose, kind):
        if self.is_smooth:
            return kind(choose.choice([-2, 1, 2, 3])) * (1 if kind is int else 0.3)
        return choose.choice(INTEGERS[:6] * 3 + INTEGERS) if kind is int else choose.choice(REALS)

    def arguments(self, seed, shape=None):
        """Three arrays and two numbers. One seed always gives the same."""
        choose, generator, made = random.Random(seed), np.random.default_rng(seed), []
        shape = self.shape if shape is None else shape
        for dtype, spans, order, steps in self.recipes:
            own = [
                extent if span else 1
                for extent, span in zip(shape[len(shape) - len(spans) :], spans, strict=True)
            ]
            held = [own[axis] * abs(steps[axis]) for axis in order]
            values = generator.uniform(-2, 2, held)
            if not self.is_smooth:
                is_real = "float" in dtype
                specials = generator.choice(REALS if is_real else INTEGERS, held)
                values = np.where(
                    generator.random(held) < 0.3,
                    specials,
                    np.round(values * 8) / 4 if is_real else (values * 5).astype(int),
                )
            whole = self.library.array(values > 0 if dtype == "bool" else values, dtype)
            whole = self.library.permute(whole, [order.index(axis) for axis in range(len(order))])
            made.append(whole[(*(slice(None, None, step) for step in steps), ...)])
        return [*made, *(self.number(choose, kind) for kind in self.kinds)]

    def fields(self, scope, names):
        choose = self.random
        name = choose.choice(names[-4:] if choose.random() < 0.7 else names)
        shape = tuple(scope[name].shape)
        peers = [one for one in names if _fits(tuple(scope[one].shape), shape)]
        axis, other = (choose.randrange(-len(shape), len(shape)) if shape else 0 for _ in range(2))
        literal = self.number(choose, choose.choice([int, float]))
        left, factors = math.prod(shape), []
        while left > 1 and len(factors) < 2:
            factors.append(choose.choice([n for n in range(1, left + 1) if left % n == 0]))
            left //= factors[-1]
        steps = [None] * 4 + self.library.steps

        def item(extent):
            if choose.random() < 0.25 and extent:
                return str(choose.randrange(-extent, extent))
            bounds = (
                choose.choice([None, None, 1, -1]),
                choose.choice([None, None, -1, 2]),
                choose.choice(steps),
            )
            return ":".join("" if one is None else str(one) for one in bounds)

        items = [*map(item, shape[: choose.randint(0, len(shape))]), choose.choice(["...", "...", "None"])]
        return {
            "x": name,
            "y": choose.choice(peers),
            "z": choose.choice(peers),
            "k": choose.choice(
                ["k0", "k1", f"({literal!r})".replace("inf", "math.inf").replace("nan", "math.nan")]
            ),
            "axis": axis,
            "other": other,
            "axes": tuple(choose.sample(range(len(shape)), choose.randint(min(1, len(shape)), len(shape)))),
            "keep": choose.random() < 0.5,
            "shape": (*factors, -1),
            "index": ", ".join(items[:-1] if len(items) > 1 and choose.random() < 0.5 else items),
            "type": self.library.type_text(choose.choice(self.types)),
            "small": choose.choice([1, 2, 3]),
        }

    def write(self, forms, keeps_errors=True):
        """The function's text."""
        choose, parameters = self.random, ["a0", "a1", "a2", "k0", "k1"]
        names, scope = (
            parameters[:3],
            self.library.scope() | dict(zip(parameters, self.arguments(0), strict=True)),
        )
        tables = (
            [forms.views, forms.smooth, forms.smooth]
            if self.is_smooth
            else [forms.views, forms.exact, forms.exact, forms.rounded]
        )
        wanted, made = choose.randint(1, 12), []
        for step in range(40):
            table, fields = choose.choice(tables), self.fields(scope, names)
            line = choose.choice(_lines_in(table)).format(**fields)
            is_statement = re.search(r" [-+*/&|]?= ", line)
            line = line if is_statement else f"v{step} = {line}"
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(line, scope)
            except Exception:
                if keeps_errors and choose.random() < 0.03:
                    self.lines.append(line)
                    self.slack[f"v{step}"] = table is forms.rounded  # Other arguments may give a result.
                    made += [] if is_statement else [f"v{step}"]  # A compiler may drop what is not used.
                    break
                continue
            if not is_statement:
                value = scope[f"v{step}"]
                if not self.library.is_suitable(value) or (
                    self.is_smooth and not np.all(abs(self.library.to_numpy(value)) < 100)
                ):
                    continue
                made.append(f"v{step}")
                if table is forms.rounded:
                    self.slack[f"v{step}"] = True
                else:
                    names.append(f"v{step}")
            self.lines.append(line)
            if len(self.lines) == wanted:
                break
        self.results = [*made[-1:], *(one for one in made[:-1] if one in self.slack or choose.random() < 0.3)]
        body = "\n    ".join([*self.lines, f"return [{', '.join(self.results)}]"])
        self.text = f"def function({', '.join(parameters)}):\n    {body}\n"
        scope = self.library.scope()
        exec(self.text, scope)
        return scope["function"]

    def assert_close(self, mine, theirs, is_rounded):
        assert type(mine) is type(theirs)
        assert (mine.dtype, tuple(mine.shape)) == (theirs.dtype, tuple(theirs.shape))
        epsilon = self.library.epsilon(theirs)
        if self.is_smooth:  # An f64 may have been made from an f32.
            epsilon = np.finfo(self.types[0]).eps
        mine, theirs = map(self.library.to_numpy, (mine, theirs))
        if not epsilon or not (is_rounded or self.is_smooth):
            np.testing.assert_array_equal(mine, theirs)
            np.testing.assert_array_equal(np.signbit(mine) & (mine == 0), np.signbit(theirs) & (theirs == 0))
            return
        largest = np.max(abs(theirs), initial=1, where=np.isfinite(theirs)) if self.is_smooth else 1
        tolerance = epsilon * (
            2000 if self.is_smooth else 4 if epsilon > 1e-4 else 64 if epsilon > 1e-9 else 4096
        )
        np.testing.assert_allclose(mine, theirs, rtol=tolerance, atol=tolerance * largest)

    def compare(self, plain, changed, make_arguments):
        """Values, types, shapes, mutation, aliasing and errors.

        Gives both results, or None after an error.
        """
        outcomes = []
        for function in (changed, plain):
            arguments = make_arguments()
            try:
                with warnings.catch_warnings(action="ignore"):
                    warnings.filterwarnings("error", "eltjit")
                    outcomes.append((function(*arguments), arguments))
            except Exception as error:
                outcomes.append(error)
        mine, theirs = outcomes
        if isinstance(theirs, Exception):
            if not isinstance(mine, Exception):
                raise LostError from theirs
            assert self.takes_any_error or repr(mine) == repr(theirs)
            return None
        if isinstance(mine, Exception):
            raise mine
        both = [[*results, *arguments[:3]] for results, arguments in outcomes]
        for name, a, b in zip([*self.results, "a0", "a1", "a2"], *both, strict=True):
            try:
                self.assert_close(a, b, self.slack.get(name))
            except AssertionError as error:
                error.add_note(f"in {name}")
                raise
        assert self.library.sharing(both[0]) == self.library.sharing(both[1])
        return outcomes


@functools.cache
def _lines_in(text):
    def spelled_out(line):
        found = re.search(r"«(.*?)»", line)
        return [line.replace(found[0], word) for word in found[1].split()] if found else [line]

    return [one for line in re.split(r"[;\n]", text) if line.strip() for one in spelled_out(line.strip())]


def _fits(shape, target):
    return len(shape) <= len(target) and all(
        a in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False)
    )


def for_each(seeds, check):
    """Calls `check(seed, note)`, where `note` takes the writer whose text a failure is to show."""
    for seed in seeds:
        writers = []
        try:
            check(seed, writers.append)
        except BaseException as error:
            error.add_note(
                f"--seed={seed}\n"
                + "".join(f"{one.shape} {one.recipes}\n{getattr(one, 'text', '')}" for one in writers)
            )
            raise
