"""The nested selection as a scikit-learn estimator."""

import inspect
from collections.abc import Mapping, ValuesView
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from modsel.assessment import nested
from modsel.errors import ModselError, listing
from modsel.formula.factor import overrides
from modsel.formula.levels import as_label
from modsel.formula.scope import Scope, caller_names, capture
from modsel.formula.tokens import tokenize
from modsel.models.families.catalogue import family_named
from modsel.portable import Portable
from modsel.process import listening
from modsel.results.classes import classes_of
from modsel.sample.frames import as_frame
from modsel.selection.assembly import specs_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError('modsel.sklearn needs scikit-learn. Install the extra: pip install ".[sklearn]".') from error

_WEIGHTS = "(sample_weight)"


class _Names(Portable):
    """The caller's functions and constants that formulas may use, since a fit may run far from them."""

    def __init__(self, candidates: Any, earlier: Scope) -> None:
        visible, listed = caller_names(), candidates.values() if isinstance(candidates, Mapping) else candidates
        formulas = listed if isinstance(listed, list | tuple | ValuesView) else [listed]
        text = " ".join(formula for formula in formulas if isinstance(formula, str))
        # Data that happens to share a column's name must not travel with the estimator.
        wanted = {name: value for name, value in visible.items() if name in text and not _is_data(value)}
        self.scope = earlier | overrides(visible) | capture(text, wanted)


def _is_data(value: Any) -> bool:
    return hasattr(value, "shape") and not (np.isscalar(value) or callable(value) or inspect.ismodule(value))


class _Nested(BaseEstimator):
    """Takes the arguments of `modsel.nested`, but for the data, which goes to `fit`.

    `y` is given the name of the formulas' response, and an array's columns are named x0, x1 and so on. After `fit`,
    `assessment_` holds the Assessment and `best_` names the final candidate.
    """

    def __init__(
        self,
        candidates: Any = "y ~ .",
        *,
        outer: Any = 5,
        final: str = "reselect",
        cv: Any = "auto",
        by: Any = None,
        rule: str = "min",
        family: str | None = None,
        weights_type: str | None = None,
        metrics: Any = (),
        threshold: float = 0.5,
        costs: Mapping[str, float] | None = None,
        calibrate: str | None = None,
        se: str = "stable",
        seed: int = 0,
        n_jobs: int = 1,
    ) -> None:
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)
        self._names = _Names(candidates, {})

    def set_params(self, **params: Any) -> _Nested:
        if "candidates" in params:
            self._names = _Names(params["candidates"], self._names.scope)
        return super().set_params(**params)

    def __sklearn_clone__(self) -> _Nested:
        copy = super().__sklearn_clone__()
        copy._names = self._names
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "assessment_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, fitting: bool) -> pd.DataFrame:
        """A frame is read by its names, so it may have other columns too. An array must have just those of the fit."""
        if hasattr(X, "columns") or (isinstance(X, dict) and not issparse(X)):
            frame = as_frame(X)
            if fitting:
                validate_data(self, frame, skip_check_array=True)
            return frame
        try:
            with listening():  # about an array without the names of the fit, which it is given here
                values = validate_data(self, X, reset=fitting, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        except ValueError as error:
            raise ModselError(str(error)) from None
        names = getattr(self, "feature_names_in_", [f"x{number}" for number in range(self.n_features_in_)])
        return pd.DataFrame(values.toarray() if hasattr(values, "toarray") else values, columns=names)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> None:
        frame, parameters = self._frame(X, fitting=True), self.get_params(deep=False) | options
        specs = specs_of(parameters.pop("candidates"), self._names.scope)
        if len(frame) == 1:
            raise ModselError("X has only 1 sample, so nothing can be held out. Give more rows.")
        frame = _with_column(frame, _response_name(specs), y)
        if sample_weight is None:
            parameters["weights_type"] = None
        else:
            frame, parameters["weights"] = _with_column(frame, _WEIGHTS, np.asarray(sample_weight)), _WEIGHTS
        self.assessment_ = nested(specs, frame, **parameters)
        self.best_ = self.assessment_.best

    def _means(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.assessment_.predict(self._frame(X, fitting=False), unseen="average")


def _one_column(y: Any) -> np.ndarray:
    if y is None:
        raise ModselError("fit requires y to be passed, but the target y is None. Give the response.")
    return column_or_1d(y, warn=True)


def _with_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    if values.shape != (len(frame),):
        raise ModselError(f"X has {len(frame):,} rows, but {name} has {values.size:,} values. Give one a row.")
    if name in frame.columns and not _is_copy(frame[name], values):
        raise ModselError(f"X has a column {name!r} that is not the response. Rename it, or the response.")
    others = frame.drop(columns=name, errors="ignore").reset_index(drop=True)
    return pd.concat([others, pd.Series(values, name=name)], axis=1)


def _is_copy(column: pd.Series, values: Any) -> bool:
    """A classifier's y arrives here as codes, so a column of two classes need only follow its pattern."""
    alike = column.nunique() == 2 and np.array_equal(pd.factorize(column)[0], pd.factorize(np.ravel(values))[0])
    return alike or np.array_equal(column, np.ravel(values))


def _response_name(specs: Mapping[str, Any]) -> str:
    """Predictions must be on the scale of y, so at least one candidate must model y itself."""
    sides = [spec.formula.partition("~")[0].strip() for spec in specs.values()]
    for side in sides:
        if len(tokens := tokenize(side)) == 1 and tokens[0].kind in ("name", "quoted"):
            return side.strip("`")
    raise ModselError(
        f"The response must be y itself, not {listing(dict.fromkeys(sides))}. Add a candidate such as 'y ~ 1'."
    )


class NestedRegressor(RegressorMixin, _Nested):
    __doc__ = _Nested.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NestedRegressor:
        family, specs = self.family or "gaussian", specs_of(self.candidates, self._names.scope)
        if any((spec.family or family_named(family)).kind.has_classes for spec in specs.values()):
            raise ModselError("A multinomial or ordinal model predicts classes, and not a mean. Use NestedClassifier.")
        self._fit(X, _one_column(y), sample_weight, family=family)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._means(X).to_numpy()


class NestedClassifier(ClassifierMixin, _Nested):
    __doc__ = _Nested.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NestedClassifier:
        kind = None if self.family is None else family_named(self.family).kind
        if kind is not None and not (kind.is_binary or kind.has_classes):
            raise ModselError(
                f"A classifier's family is binomial, multinomial or ordinal, not {self.family!r}. Leave it out."
            )
        order = y.dtype if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and y.dtype.ordered else None
        y = _one_column(y)
        codes, classes = pd.factorize(y, sort=True)
        if missing := np.count_nonzero(codes < 0):
            raise ModselError(f"y is missing in {missing:,} rows. Drop them first.")
        if len(classes) < 2:
            raise ModselError(f"y has only one class, {listing(classes)}, and needs two. Check how it was made.")
        if len(classes) == 2 and not (kind and kind.has_classes):
            self._fit(X, codes, sample_weight)
        else:
            if pd.api.types.is_float_dtype(y):
                check_classification_targets(y)  # which refuses fractions
            family = self.family or ("ordinal" if order else "multinomial")  # even if only two have complete rows
            self._fit(X, pd.Categorical(y, dtype=order or pd.CategoricalDtype(classes)), sample_weight, family=family)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        chances = self._means(X)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        every = chances.reindex(columns=[as_label(label) for label in self.classes_], fill_value=0.0)
        return every.mask(chances.isna().any(axis=1), axis=0).to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        chances = self.predict_proba(X)
        if missing := np.count_nonzero(np.isnan(chances[:, 0])):
            raise ModselError(f"{missing:,} rows lack a predictor, so they have no class. Drop them, or use impute().")
        return self.classes_[
            classes_of(chances[:, 1] if len(self.classes_) == 2 else chances, self.assessment_.threshold)
        ]
