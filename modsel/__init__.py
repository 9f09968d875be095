"""Choose between statistical models, on shared rows, shared folds and one response scale."""

from importlib import import_module
from types import ModuleType

from modsel import datasets
from modsel.assessment import Assessment, nested
from modsel.comparison import Comparison, compare
from modsel.errors import HoldoutSpentError, ModselError
from modsel.folds.base import Folds
from modsel.folds.random import KFold, LeaveOneOut
from modsel.folds.spatial import SpatialBlocks
from modsel.folds.temporal import CombinatorialPurged, WalkForward
from modsel.models.estimator.spec import estimator
from modsel.models.formulas import glm
from modsel.models.penalised.spec import lasso, ridge
from modsel.models.search.spec import subsets
from modsel.report.document import Report
from modsel.results.evaluation import Evaluation
from modsel.results.fit import Fit, load
from modsel.scoring.backtest import sharpe
from modsel.scoring.catalogue import binary_metrics, quantile_loss, tweedie_deviance
from modsel.scoring.metrics import Metric
from modsel.selection.holdout import holdout
from modsel.selection.split import Split
from modsel.version import VERSION

__version__ = VERSION

__all__ = [
    "Assessment",
    "CombinatorialPurged",
    "Comparison",
    "Evaluation",
    "Fit",
    "Folds",
    "HoldoutSpentError",
    "KFold",
    "LeaveOneOut",
    "Metric",
    "ModselError",
    "Report",
    "SpatialBlocks",
    "Split",
    "WalkForward",
    "binary_metrics",
    "compare",
    "datasets",
    "estimator",
    "glm",
    "holdout",
    "lasso",
    "load",
    "nested",
    "quantile_loss",
    "ridge",
    "sharpe",
    "subsets",
    "tweedie_deviance",
]


def __getattr__(name: str) -> ModuleType:
    if name == "sklearn":  # only when asked for, since scikit-learn is an extra
        return import_module("modsel.sklearn")
    raise AttributeError(f"module 'modsel' has no attribute {name!r}")
