"""A Split: rows for training and validation, and test rows under a seal that opens once."""

import threading
from collections.abc import Callable
from typing import Any

import pandas as pd

from modsel.errors import HoldoutSpentError, counted
from modsel.folds.base import Scheme

_opening = threading.RLock()  # one for all splits, since a lock of its own would stop a split from pickling


class Split:
    """`train` and `validation` are frames. The test rows are sealed until `final_test()`, whose answer is `result`."""

    def __init__(
        self, train: pd.DataFrame, validation: pd.DataFrame, test: pd.DataFrame, structure: Scheme | None, how: str
    ) -> None:
        self.train, self.validation, self.structure, self._how = train, validation, structure, how
        self.result: Any = None
        self.__test = test

    def __repr__(self) -> str:
        return f"<Split: {self.describe()}; the test rows are {'sealed' if self.result is None else 'spent'}>"

    def describe(self) -> str:
        """The size of each zone, and how they were made."""
        validation = f", {len(self.validation):,} validation" if len(self.validation) else ""
        return f"{len(self.train):,} training{validation} and {counted(len(self.__test), 'test row')} ({self._how})"

    def joined(self) -> pd.DataFrame:
        """The training rows, then the validation rows."""
        return pd.concat([self.train, self.validation]) if len(self.validation) else self.train

    def require_sealed(self) -> None:
        if self.result is not None:
            raise HoldoutSpentError(
                "This split's test rows have been opened, and a second look would make them part of the choice. "
                "The first answer is in split.result. For another test, collect new data."
            )

    def _spend[T](self, score: Callable[[pd.DataFrame], T]) -> T:
        """The seal holds if scoring raises."""
        with _opening:
            self.require_sealed()
            self.result = score(self.__test)
            return self.result
