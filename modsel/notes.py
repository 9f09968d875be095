"""What a reader must know, kept in parts until the moment that it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_MOST_NAMED = 4


@dataclass(frozen=True)
class Note:
    """The `fact` belongs in a paper. The `advice` is for the analyst, so it is shown on the screen alone.

    Neither ends in a full stop. A note that `concerns` some candidates has a phrase for its fact, such as "did not
    converge"; any other has a sentence.
    """

    fact: str
    advice: str = ""
    topic: Literal["aliasing", "overdispersion"] | None = None  # for code that must know a kind of note
    concerns: Sequence[str] = ()
    concerns_all: bool = False

    def phrase(self) -> str:
        """For a candidate's cell in a table."""
        return f"{self.fact}: {self.advice}" if self.advice else self.fact

    def for_paper(self) -> str:
        return f"{self._subject()}{self.fact.rstrip('.')}."

    def for_screen(self) -> str:
        if not self.advice:
            return self.for_paper()
        return f"{self.for_paper()} {self.advice[0].upper()}{self.advice[1:]}."

    def _subject(self) -> str:
        if self.concerns_all:
            return "Every candidate: "
        if not self.concerns:
            return ""
        names = ", ".join(self.concerns[:_MOST_NAMED])
        more = f" and {len(self.concerns) - _MOST_NAMED:,} more" if len(self.concerns) > _MOST_NAMED else ""
        return f"{'Candidates' if len(self.concerns) > 1 else 'Candidate'} {names}{more}: "


def joined(problems: Sequence[Note]) -> Note:
    """One candidate's problems as one note."""
    advice = dict.fromkeys(problem.advice for problem in problems if problem.advice)
    return Note("; ".join(problem.fact for problem in problems), "; ".join(advice))
