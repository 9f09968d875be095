"""The plots of one fitted model."""

from collections.abc import Callable
from typing import Any

from modsel.errors import ModselError
from modsel.report import plots
from modsel.results.charts.kinds import MOST_NAMES, Charts
from modsel.results.coefficients import as_frame, exponentiated, ratios_in, rows_of, without_omitted
from modsel.results.effects import Effects
from modsel.results.predictor import Predictor
from modsel.results.view import View


def _equation(name: str, value: Any) -> str:
    return f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"


def of_fit(source: Callable[[], Predictor]) -> Charts:
    def coefficients(ax: Any, exponentiate: bool = False, labels: Any = None, omit: Any = ()) -> Any:
        view = View.of(None, None, exponentiate, labels, omit)
        found = source().finite_coefficients()
        rows = [
            row for row in without_omitted(list(rows_of(found, view)), view)[0] if row.role.term and not row.is_folded
        ]
        if not 0 < len(rows) <= MOST_NAMES:
            raise ModselError(
                f"This plot takes 1 to {MOST_NAMES} coefficients of terms, not {len(rows):,}. Change omit=."
            )
        frame, label = as_frame(found, is_mixture=False), "coefficient"
        if exponentiate:
            frame, label = exponentiated(frame, found), " or ".join(ratios_in(rows))
        if frame["low"].notna().any():  # then one without limits has no value to speak of
            frame = frame.mask(frame["low"].isna())
        frame = frame.iloc[[row.places[0] for row in rows]].set_axis([row.label(view) for row in rows])
        label += ", with 95% interval" if frame["low"].notna().any() else ""
        return plots.intervals(frame, label, 1 if exponentiate else 0, exponentiate, ax)

    def effects(ax: Any, term: Any = None, by: Any = None, at: Any = None, labels: Any = None) -> Any:
        own, view, target = Effects(source(), term, by, at), View.of(None, None, False, labels, ()), source().target
        frame, curves = own.frame, {}
        names = [view.label(name) for name in frame.index.names[:-1]]
        for key, curve in frame.groupby(level=list(range(len(names))), sort=False) if names else [((), frame)]:
            said = (_equation(name, value) for name, value in zip(names, key, strict=True))
            curves[", ".join(said)] = curve.set_axis(curve.index.get_level_values(-1))
        label = view.label(target.response.factor.label)
        if target.response.has_trials and target.response.factor.label not in view.labels:
            label = f"probability of {view.label(target.response.factor.columns[0])}"
        elif target.kind.is_binary or target.kind.has_classes:
            event = f" = {target.response.classes[1]}" if target.response.classes and target.kind.is_binary else ""
            label = f"probability of {label}{event}"
        label += "".join(f" at {_equation(view.label(name), own.held[name])}" for name in own.exposures)
        label += ", with 95% interval" if frame["low"].notna().any() else ""
        return plots.effects(curves, own.is_discrete, view.label(own.column), label, ax)

    return {"coefficients": coefficients, "effects": effects}
