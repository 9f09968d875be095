"""Names under which a file refers to things."""

from collections import Counter
from collections.abc import Hashable, Iterable


class Names:
    """Unlike things of one name are numbered."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, Hashable], str] = {}
        self._uses: Counter[str] = Counter()

    def of(self, name: str, identity: Hashable) -> str:
        if (name, identity) not in self._names:
            self._uses[name] += 1
            self._names[name, identity] = name if self._uses[name] == 1 else f"{name} #{self._uses[name]}"
        return self._names[name, identity]


def distinct(names: Iterable[str]) -> list[str]:
    numbered = Names()
    return [numbered.of(name, place) for place, name in enumerate(names)]
