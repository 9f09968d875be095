"""What a reader must know, kept in parts until the moment that it is printed."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

_MOST_NAMED = 4


@dataclass(frozen=True)
class Note:
    """The `fact` belongs in a paper. The `advice` is for the analyst, so it is shown on the screen alone.

    Neither ends in a full stop. A note that `concerns` some candidates has a phrase for its fact, such as "did not
    converge"; any other has a sentence. Where the fact speaks to the analyst, `footnote` is what a paper gets instead:
    nothing, if it is empty.
    """

    fact: str
    advice: str = ""
    topic: Literal["aliasing", "overdispersion", "separation"] | None = None  # for code that must know a kind of note
    concerns: Sequence[str] = ()
    concerns_all: bool = False
    footnote: str | None = None
    is_legend: bool = False  # of a table's marks, which may end in a name, and so takes no full stop on the screen
    figure: tuple[str, float, str] | None = None  # the fact, around a figure that differs between candidates

    def phrase(self) -> str:
        """For a candidate's cell in a table."""
        return f"{self.fact}: {self.advice}" if self.advice else self.fact

    def for_paper(self) -> str:
        return self._sentence(self.fact if self.footnote is None else self.footnote)

    def for_screen(self) -> str:
        advice = self.advice and f" {self.advice[0].upper()}{self.advice[1:]}."
        return self.fact if self.is_legend else self._sentence(self.fact) + advice

    def _sentence(self, text: str) -> str:
        return text and f"{self._subject()}{text.rstrip('.')}."

    def state(self) -> dict[str, str | None]:
        """Of one that concerns no candidate."""
        return {"fact": self.fact, "advice": self.advice or None, "topic": self.topic, "footnote": self.footnote}

    def renamed(self, names: Mapping[str, str]) -> Note:
        return replace(self, concerns=[names.get(name, name) for name in self.concerns])

    def _subject(self) -> str:
        if self.concerns_all:
            return "Every candidate: "
        if not self.concerns:
            return ""
        names = ("; " if any("," in name or "+" in name for name in self.concerns) else ", ").join(
            self.concerns[:_MOST_NAMED]
        )
        more = f" and {len(self.concerns) - _MOST_NAMED:,} more" if len(self.concerns) > _MOST_NAMED else ""
        return f"{'Candidates' if len(self.concerns) > 1 else 'Candidate'} {names}{more}: "


def separation(is_complete: bool) -> Note:
    return Note("complete separation" if is_complete else "quasi-separation", topic="separation")


def on_screen(fact: str, advice: str = "") -> Note:
    """One that no paper needs."""
    return Note(fact, advice, footnote="")


def gathered(problems: Mapping[str, Sequence[Note]]) -> list[Note]:
    """Each kind of problem once, with the candidates that have it. Kinds that concern the same ones share a note."""
    kinds: dict[Hashable, dict[str, Note]] = defaultdict(dict)
    for name, own in problems.items():
        for note in own:
            kinds[note.fact if note.figure is None else note.figure[::2], note.advice][name] = note
    by_holders = defaultdict(list)
    for holders in kinds.values():
        by_holders[tuple(holders)].append(_spanning(list(holders.values())))
    return [
        replace(_joined(notes), concerns=list(names), concerns_all=len(names) == len(problems) > 1)
        for names, notes in by_holders.items()
    ]


def _spanning(notes: Sequence[Note]) -> Note:
    """Notes of one kind, with the range of their figures."""
    if notes[0].figure is None or len({note.fact for note in notes}) == 1:
        return notes[0]
    (before, _, after), figures = notes[0].figure, [note.figure[1] for note in notes if note.figure]
    return replace(notes[0], fact=f"{before}{min(figures):,g} to {max(figures):,g}{after}")


def _joined(problems: Sequence[Note]) -> Note:
    advice = dict.fromkeys(problem.advice for problem in problems if problem.advice)
    return Note("; ".join(problem.fact for problem in problems), "; ".join(advice))
