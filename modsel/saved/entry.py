"""One value of a saved file, which is checked as it is read. An entry that is absent is null, and false."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.saved.constants import decoded


class EntryError(ValueError):
    """An entry is not what the format says."""


@dataclass(frozen=True)
class Entry:
    value: Any
    place: str = ""

    def require(self, is_so: Any, what: str) -> None:
        if not is_so:
            raise EntryError(f"{self.place.lstrip('.')} should be {what}")

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Entry:
        self.require(isinstance(self.value, dict), "an object")
        return Entry(self.value.get(key), f"{self.place}.{key}")

    def __iter__(self) -> Iterator[Entry]:
        self.require(isinstance(self.value, list | None), "a list")
        return (Entry(own, f"{self.place}[{number}]") for number, own in enumerate(self.value or ()))

    def text(self) -> str:
        self.require(isinstance(self.value, str), "text")
        return self.value

    def optional_text(self) -> str | None:
        return self.text() if self else None

    def texts(self) -> list[str]:
        return [own.text() for own in self]

    def among[T](self, options: Mapping[str, T]) -> T:
        """The option that it names."""
        self.require(self.text() in options, f"a known name, and not {self.value!r:.60}")
        return options[self.value]

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool | None), "true or false")
        return bool(self.value)

    def whole(self) -> int:
        self.require(type(self.value) is int and self.value >= 0, "a whole number")
        return self.value

    def number(self) -> float:
        return self.array()[()]

    def named_numbers(self) -> dict[str, float]:
        """From pairs, since JSON's objects have no order."""
        return {name.text(): number.number() for name, number in self}

    def array(self, *shape: int | None) -> np.ndarray:
        """Of floats. None stands for any length."""
        wanted = " by ".join("any" if size is None else str(size) for size in shape)
        wanted = f"numbers, {wanted}" if shape else "a number"
        if isinstance(self.value, dict) and len(shape) == 2:
            return np.diag(self["diagonal"].array(shape[0] or shape[1]))
        self.require(isinstance(self.value, list if shape else int | float | str), wanted)
        try:
            values = np.array(self.value, np.float64)
        except TypeError, ValueError, OverflowError:
            self.require(False, wanted)
        if not values.size and values.ndim < len(shape):  # an empty list has lost its later axes
            values = values.reshape(*values.shape, *(size or 0 for size in shape[values.ndim :]))
        is_shaped = values.ndim == len(shape) and all(
            size in (None, own) for size, own in zip(shape, values.shape, strict=True)
        )
        self.require(is_shaped, wanted)
        return values

    def optional_array(self, *shape: int | None) -> np.ndarray | None:
        return self.array(*shape) if self else None

    def positions(self, count: int) -> np.ndarray:
        """Among so many things."""
        self.require(
            isinstance(self.value, list) and all(type(own) is int and 0 <= own < count for own in self.value),
            f"positions below {count}",
        )
        return np.array(self.value, np.intp)

    def constant(self) -> Any:
        """What `constants.encoded` was given."""
        return decoded(self.value)
