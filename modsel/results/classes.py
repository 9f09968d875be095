"""Classes, from their numbers back to their labels."""

import numpy as np
import pandas as pd

from modsel.distributions.discrete import likeliest
from modsel.formula.response import Response


def class_index(response: Response) -> pd.Index:
    return pd.Index(response.classes, name=response.factor.label, tupleize_cols=False)


def likeliest_of(chances: pd.DataFrame) -> pd.Series:
    """Each row's class number, or NaN."""
    return pd.Series(likeliest(chances.to_numpy()), chances.index).where(chances.notna().to_numpy().all(axis=1))


def labelled(response: Response, numbers: pd.Series) -> pd.Series:
    """Ordered classes make an ordered category, unless they are numbers."""
    labels, codes = pd.Series(response.classes or (0, 1)), numbers.fillna(-1).to_numpy(np.intp)
    if response.is_ordered and not pd.api.types.is_numeric_dtype(labels):
        return pd.Series(
            pd.Categorical.from_codes(codes, labels, ordered=True), numbers.index, name=response.factor.label
        )
    return pd.Series(labels.to_numpy()[codes], numbers.index, name=response.factor.label).where(codes >= 0)


def classes_of(means: np.ndarray, threshold: float) -> np.ndarray:
    """The number of the class that each row is given."""
    return likeliest(means) if means.ndim > 1 else (means >= threshold).astype(np.intp)
