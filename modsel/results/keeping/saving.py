"""From a Predictor to the content of its file."""

from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.formula.saver import Saver
from modsel.models.base import state_of
from modsel.models.findings import Detail
from modsel.process import one_thread
from modsel.results.keeping.columns import columns_state, restored_typical
from modsel.results.keeping.inference import coefficients_state, or_refusal, tests_state
from modsel.results.keeping.loading import Loaded, loaded
from modsel.results.keeping.made_up import check_state
from modsel.results.predictor import Predictor
from modsel.saved.constants import NotPlainError
from modsel.saved.document import as_bytes
from modsel.saved.entry import Entry
from modsel.version import VERSION


def saved(predictor: Predictor) -> Loaded:
    """It is loaded once here, so that no file is written that would not open."""
    if isinstance(predictor, Loaded):
        return predictor
    saver = Saver()
    try:
        with one_thread(), np.errstate(all="ignore"):
            content = as_bytes(_entries(predictor, saver))
        return loaded(content, saver.using)
    except NotPlainError as error:
        raise ModselError(
            f"A level is a {error}, which cannot be saved. Make its column text, and compare again."
        ) from None
    except ModselError as error:
        raise ModselError(f"This fit cannot be saved. {error}") from error.__cause__


def _entries(predictor: Predictor, saver: Saver) -> dict[str, Any]:
    fitted, response, template = (
        predictor.fitted(Detail.INFERENCE),
        predictor.target.response,
        predictor.provenance.template,
    )
    decisions, model = predictor.outline.decisions, state_of(fitted.model, saver)
    learned = {
        "response": {"factor": saver.factor(response.factor, response.state), **response.traits()},
        "model": model,
        "calibration": decisions and decisions.calibration and decisions.calibration.state(),
        "threshold": decisions and decisions.threshold,
    }
    outline, target = _outline(predictor, saver), predictor.target.state(saver)
    factors = saver.factors()
    columns = columns_state(template, predictor.typical, saver.variables.values(), predictor.target)
    typical = {own["name"]: restored_typical(Entry(own["typical"])) for own in columns if own["typical"]}
    levels = {own["name"]: Entry(own["levels"]).constant() for own in columns if own.get("levels")}
    return {
        "written_by": f"modsel {VERSION}",
        "name": predictor.outline.name,
        "predicts": response.factor.label,
        "using": list(saver.using),
        "factors": factors,
        **learned,
        "coefficients": or_refusal(predictor.coefficients, coefficients_state),
        "term_tests": or_refusal(predictor.term_tests, tests_state),
        "choice": outline,
        "scoring": target,
        "columns": columns,
        "training": _training(predictor),
        "check": check_state(predictor, typical, levels, is_thorough=bool(saver.using)),
    }


def _outline(predictor: Predictor, saver: Saver) -> dict[str, Any]:
    outline, fitted = predictor.outline, predictor.fitted(Detail.INFERENCE)
    return {
        "description": outline.description,
        "is_mixture": outline.is_mixture,
        "is_selected": outline.is_selected,
        "is_penalised": outline.shrinks,
        "bases": sorted(outline.bases),
        "unseen_as": outline.unseen_as,
        "reference": outline.reference,
        "factors": list(map(saver.factor, outline.factors)),
        "groupings": list(map(saver.factor, outline.groupings)),
        "problems": [note.state() for note in fitted.problems],
        "remarks": [note.state() for note in fitted.evidence.problems],
    }


def _training(predictor: Predictor) -> dict[str, Any]:
    provenance = predictor.provenance
    return {
        "count": provenance.count,
        "rows": provenance.rows,
        "digest": provenance.digest.hex(),
        "weights_type": provenance.template.weights_type,
        "declared": sorted(provenance.template.declared),
        "errors": provenance.errors,
        "decisions": [note.state() for note in provenance.decisions],
        "dropped": [note.state() for note in provenance.dropped],
    }
