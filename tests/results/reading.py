"""A reader who computes predictions from an equation's text alone, with numpy, scipy and patsy."""

import re
from ast import literal_eval
from functools import reduce

import numpy as np
import pandas as pd
import patsy
from scipy import special
from scipy.interpolate import CubicSpline

from modsel.formula.splines import BasisSpline, NaturalSpline  # which other tests hold against R

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt")},
    **{"pmax": np.maximum, "pmin": np.minimum, "ifelse": np.where, "isna": np.isnan, "c": lambda *values: values},
    **{"pnorm": special.ndtr, "qlogis": special.logit, "I": lambda x: x, "offset": lambda x: x, "np": np},
    **{"cr": patsy.cr, "cc": patsy.cc, "C": lambda x: x},
    "ns": lambda x, **options: NaturalSpline(x, **options)(x),
    "bs": lambda x, **options: BasisSpline(x, **options)(x),
}


def through(knots, values, x, ends):
    """A cubic spline. A natural one is linear beyond its knots."""
    spline = CubicSpline(knots, values, bc_type="periodic" if ends == "cyclic" else "natural")
    inside = x if ends == "cyclic" else np.clip(x, knots[0], knots[-1])
    return spline(inside) + (spline(inside, 1).T * (x - inside)).T


class Reader:
    def __init__(self, text, frame):
        self.frame, self.known = frame, {}
        main, _, where = text.partition("\nwhere\n")
        for statement in re.split(r"\n(?!    )", "\n".join([main, re.sub(r"(?m)^  ", "", where)])):
            head, *lines = statement.split("\n    ")
            if head.endswith(":"):
                self._table(head[:-1], [tuple(map(literal_eval, line.rsplit(": ", 1))) for line in lines])
            elif found := re.match(r"(.+) is one of (\[.*\]); with a level in brackets", head):
                self._indicators(found[1], literal_eval(found[2]))
            elif found := re.match(r"(.+) has \S+ as its first level", head):
                self._indicators(found[1], set(self.computed(found[1])))
            elif found := re.match(r"(.+) cuts (\w+) at (.+); a value at a break joins the bin below", head):
                self.known[found[1]] = lambda found=found: np.searchsorted(eval(f"[{found[3]}]"), self[found[2]])
            elif " = " in head:
                self._definition(*" ".join([head, *lines]).split(" = ", 1))

    def __getitem__(self, name):
        return self.known[name]() if name in self.known else self.computed(name)

    def computed(self, expression):
        values = {}

        def held(found):
            values[name := f"_{len(values)}"] = self.known[found[0]]()
            return name

        names = "|".join(map(re.escape, sorted(self.known, key=len, reverse=True))) or "$^"
        code = re.sub(rf"(?<![\w.])(?:{names})(?![\w.(\[])", held, expression)
        code = code.replace("^", "**").replace("is.na", "isna").replace("Boundary.knots", "Boundary_knots")
        return eval(code, FUNCTIONS | {name: self.frame[name].to_numpy() for name in self.frame} | values)

    def _definition(self, name, expression):
        if (call := re.sub(r"^(R|patsy)'s ", "", expression)) == expression:
            self.known[name] = lambda: self.computed(expression)
            return
        for j in range(self.computed(call).shape[1]):
            self.known[f"{name}[{j}]"] = lambda j=j: self.computed(call)[:, j]

    def _indicators(self, label, levels):
        def indicator(number, level):
            return 1.0 * (self[label] == (number if label in self.known else level))

        for number, level in enumerate(levels):
            for name in (f"{label}[T.{level}]", f"{label}[{level}]"):
                self.known[name] = lambda number=number, level=level: indicator(number, level)

    def _table(self, title, rows):
        keys, values = zip(*rows, strict=True)
        keys = [tuple(key) if isinstance(key, list) else key for key in keys]
        if found := re.match(r"(.+) is linear in (\w+) between", title):
            self.known[found[1]] = lambda: np.interp(self[found[2]], keys, values)
        elif found := re.match(r"\[(.+)\], by (.+)", title):
            names = re.split(r", (?=[\w.]+\()", found[1])
            columns = re.match(r"\w+\((\w+)", names[0])[1] if found[2] == "level" else found[2]
            rows = self.frame[columns.split(":")].apply(lambda row: tuple(row) if len(row) > 1 else row.item(), axis=1)
            for j, name in enumerate(names):
                self.known[name] = lambda j=j: np.array([values[keys.index(key)][j] for key in rows])
        else:
            self._smooth(title, np.array(keys), np.array(values))

    def _smooth(self, title, knots, values):
        name, level, ends = re.match(r"(.+?\)(?:\[(.+)\])?) is .*?the (.+) cubic spline", title).groups()
        columns = [self.frame[own].to_numpy(float) for own in re.findall(r"(?:\(|, )(\w+)(?=[,)])", name)[: knots.ndim]]
        by = self.frame[found[1]] if (found := re.search(r"by=(\w+)", name)) else pd.Series(1.0, self.frame.index)
        if knots.ndim == 1:
            values[-1] = values[0] if ends == "cyclic" else values[-1]
            curve = through(knots, values, columns[0], ends)
        else:
            margins = [np.unique(own) for own in knots.T]
            bases = [through(own, np.eye(len(own)), x, "natural") for own, x in zip(margins, columns, strict=True)]
            curve = reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), bases) @ values
        self.known[name] = lambda: curve * (by if level is None else by == level).to_numpy()
