"""The kinds of fit that a saved file can hold."""

from modsel.formula.loader import Loader
from modsel.models.average import Average
from modsel.models.base import Fitted
from modsel.models.estimator.fitted import FittedEstimator
from modsel.models.joint.fitted import FittedJoint
from modsel.models.mixed.fitted import FittedMixed
from modsel.models.mixed.fitted_joint import FittedJointMixed
from modsel.models.penalised.fitted import FittedPenalised
from modsel.models.regression.fitted import FittedRegression
from modsel.models.search.factored import FactoredAverage
from modsel.saved.entry import Entry

_FITS: tuple[type[Fitted], ...] = (
    *(FittedRegression, FittedJoint, FittedMixed, FittedJointMixed),
    *(FittedPenalised, FittedEstimator, Average, FactoredAverage),
)
KINDS = {fit.kind: fit for fit in _FITS}


def restored_fit(state: Entry, loader: Loader) -> Fitted:
    return state["kind"].among(KINDS).restored(state, loader, lambda member: restored_fit(member, loader))
