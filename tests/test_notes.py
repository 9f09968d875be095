"""A note's advice is for the screen, and its fact for every format, whatever words the data holds."""

import pytest

import modsel
from modsel.notes import Note, gathered
from tests.models.examples import simulated


def test_advice_is_worded_for_the_screen_alone():
    note = Note("did not converge", "try another link", concerns=["a", "b"])
    assert note.for_paper() == "Candidates a, b: did not converge."
    assert note.for_screen() == "Candidates a, b: did not converge. Try another link."
    assert note.phrase() == "did not converge: try another link"


def test_advice_among_several_problems_hides_none_of_them():
    (note,) = gathered({"a": [Note("first", "try this"), Note("second")]})
    assert note.for_paper() == "Candidate a: first; second." and note.for_screen() == f"{note.for_paper()} Try this."


def test_notes_of_one_kind_are_gathered_with_the_range_of_their_figures():
    failed = [Note(f"failed in {count} folds", figure=("failed in ", count, " folds")) for count in (12, 3)]
    notes = gathered({"a": [failed[0], Note("odd")], "b": [failed[1]]})
    assert list(map(Note.for_paper, notes)) == ["Every candidate: failed in 3 to 12 folds.", "Candidate a: odd."]


@pytest.mark.parametrize("name", ["Use", "Try", "try_"])
@pytest.mark.parametrize("export", ["to_markdown", "to_html", "to_latex", "methods"])
def test_a_column_named_like_advice_keeps_its_note(name, export):
    frame = simulated().rename(columns={"g": name})
    result = modsel.compare([f"y ~ x + {name}", "y ~ 1"], frame, cv=modsel.KFold(3, groups=name))
    assert "unseen" in getattr(result, export)()


def test_every_export_leaves_advice_out():
    result = modsel.compare(["y ~ x", "y ~ 1"], simulated(), cv=3)
    assert "those of nested()" in repr(result) and "those of nested()" in repr(result.report())
    assert "nested()" not in result.to_markdown() + result.report().to_markdown() + result.report().to_html()
