"""The nested selection as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from modsel.assessment import nested
from modsel.errors import ModselError, listing
from modsel.formula.tokens import tokenize
from modsel.sample.frames import as_frame
from modsel.selection.assembly import specs_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError('modsel.sklearn needs scikit-learn. Install the extra: pip install ".[sklearn]".') from error

_WEIGHTS = "(sample_weight)"


class _Nested(BaseEstimator):
    """Takes the arguments of `modsel.nested`, but for the data, which goes to `fit`.

    `y` is given the name of the formulas' response, and an array's columns are named x0, x1 and so on. After `fit`,
    `assessment_` holds the Assessment and `best_` names the shipped candidate.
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

    def _frame(self, X: Any) -> pd.DataFrame:
        if hasattr(X, "columns") or isinstance(X, dict):
            return as_frame(X)
        values = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        if values.ndim != 2:
            raise ModselError(f"X must be a frame or have 2 dimensions, not {values.ndim}. Reshape it.")
        names = getattr(
            self,
            "feature_names_in_",
            [f"x{number}" for number in range(getattr(self, "n_features_in_", values.shape[1]))],
        )
        if len(names) != values.shape[1]:
            raise ModselError(f"X has {values.shape[1]} columns, but had {len(names)} in fit. Give the same columns.")
        return pd.DataFrame(values, columns=names)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> None:
        for name in ("feature_names_in_", "n_features_in_"):
            if hasattr(self, name):
                delattr(self, name)
        frame, parameters = self._frame(X), self.get_params(deep=False) | options
        specs = specs_of(parameters.pop("candidates"))
        self.n_features_in_ = frame.shape[1]
        if hasattr(X, "columns"):
            self.feature_names_in_ = frame.columns.to_numpy(object)
        for name, values in ((_response_name(specs), y), (_WEIGHTS, sample_weight)):
            if values is not None:
                if np.size(values) != len(frame):
                    raise ModselError(
                        f"X has {len(frame):,} rows, but {name} has {np.size(values):,} values. Give one a row."
                    )
                if name in frame.columns and not _is_copy(frame[name], values):
                    raise ModselError(f"X has a column {name!r} that is not the response. Rename it, or the response.")
                frame = pd.concat(
                    [
                        frame.drop(columns=name, errors="ignore").reset_index(drop=True),
                        pd.Series(np.ravel(values), name=name),
                    ],
                    axis=1,
                )
        self.assessment_ = nested(specs, frame, weights=None if sample_weight is None else _WEIGHTS, **parameters)
        self.best_ = self.assessment_.best

    def _means(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "assessment_")
        return self.assessment_.predict(self._frame(X), unseen="average").to_numpy()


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NestedRegressor":
        self._fit(X, y, sample_weight, family=self.family or "gaussian")
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._means(X)


class NestedClassifier(ClassifierMixin, _Nested):
    __doc__ = _Nested.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NestedClassifier":
        if self.family not in (None, "binomial"):
            raise ModselError(f"A classifier's family is binomial, not {self.family!r}. Leave it out.")
        codes, classes = pd.factorize(np.ravel(y), sort=True)
        if missing := np.count_nonzero(codes < 0):
            raise ModselError(f"y is missing in {missing:,} rows. Drop them first.")
        if len(classes) != 2:
            raise ModselError(
                f"y must have exactly two classes, but has {listing(classes)}. Model one against the rest."
            )
        self._fit(X, codes, sample_weight)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        event = self._means(X)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> np.ndarray:
        event = self._means(X)
        if missing := np.count_nonzero(np.isnan(event)):
            raise ModselError(f"{missing:,} rows lack a predictor, so they have no class. Drop them, or use impute().")
        return self.classes_[(event >= self.assessment_.threshold).astype(int)]
