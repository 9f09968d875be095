"""Every other public call, against what a user would write instead."""

import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import patsy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from corners import enriched, linear, logistic, three
from matplotlib import pyplot
from measure import show, single_threaded, timed
from scipy.stats import bootstrap
from sklearn.model_selection import KFold, train_test_split
from statsmodels.iolib.summary2 import summary_col

import modsel

matplotlib.use("agg")


def plain_nested(formulas, frame, fit):
    designs = [tuple(map(np.asarray, patsy.dmatrices(formula, frame))) for formula in formulas]

    def error(design, train, test):
        y, x = design
        return np.sum((y[test, 0] - fit(x[train, 1:], y[train, 0], None)(x[test, 1:])) ** 2)

    def choose(rows):
        return min(designs, key=lambda design: sum(error(design, rows[a], rows[b]) for a, b in KFold(5).split(rows)))

    return [error(choose(train), train, test) for train, test in KFold(5).split(frame)], choose(np.arange(len(frame)))


def plain_evaluation(model, frame):
    errors = (frame["y"] - model.predict(frame)).to_numpy()
    return bootstrap([errors], lambda e, axis: np.mean(e**2, axis), n_resamples=100, method="percentile")


def plain_gain(model, rival, frame):
    errors = [(frame["y"] - one.predict(frame)).to_numpy() ** 2 for one in (model, rival)]
    return bootstrap([errors[1] - errors[0]], np.mean, n_resamples=100, method="percentile")


def plain_final_test(formula, frame):
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    return plain_evaluation(smf.ols(formula, train).fit(), test)


def plain_subsets(frame, columns):
    x = sm.add_constant(frame[columns].to_numpy())
    chosen = ([0, *some] for size in range(len(columns) + 1) for some in combinations(range(1, len(columns) + 1), size))
    return [sm.Logit(frame["z"].to_numpy(), x[:, some]).fit(disp=0).aic for some in chosen]


def plain_forward(frame, columns):
    x, y, kept, best = sm.add_constant(frame[columns].to_numpy()), frame["y"].to_numpy(), [0], np.inf
    while (step := min((sm.OLS(y, x[:, [*kept, j]]).fit().aic, j) for j in range(x.shape[1]) if j not in kept))[
        0
    ] < best:
        best, kept = step[0], [*kept, step[1]]
    return kept


def drawn(draw):
    draw().figure.canvas.draw()
    pyplot.close("all")


def cases(n):
    frame, formulas, columns = enriched(n, 30), three(), [f"x{j + 1}" for j in range(30)]
    result, model = modsel.compare(formulas, frame), smf.ols(formulas[-1], frame).fit()
    table, errors = result.table, frame.assign(error=model.resid, fitted=model.fittedvalues)
    search = modsel.subsets("z ~ " + " + ".join(columns[:7]))
    stepwise = modsel.subsets("y ~ " + " + ".join(columns), method="stepwise")
    rival = smf.ols(formulas[0], frame).fit()

    def fitted():
        return modsel.compare(formulas, frame, cv=None)

    def plain_fits():
        return [smf.ols(formula, frame).fit() for formula in formulas]

    return {
        "fits and tests": (lambda: fitted().tests, lambda: sm.stats.anova_lm(*plain_fits())),
        "fits side by side": (lambda: fitted().to_latex(table="models"), lambda: summary_col(plain_fits()).as_latex()),
        "term_tests": (lambda: result[formulas[-1]].term_tests, lambda: sm.stats.anova_lm(model, typ=2)),
        "evaluate against a rival": (
            lambda: result.evaluate(frame, formulas[0]),
            lambda: plain_gain(model, rival, frame),
        ),
        "nested": (lambda: modsel.nested(formulas, frame, cv=5), lambda: plain_nested(formulas, frame, linear)),
        "nested, logit": (
            lambda: modsel.nested(three("z"), frame, cv=5),
            lambda: plain_nested(three("z"), frame, logistic),
        ),
        "predict": (lambda: result.predict(frame), lambda: model.predict(frame)),
        "evaluate": (lambda: result.evaluate(frame), lambda: plain_evaluation(model, frame)),
        "holdout, fit and final_test": (
            lambda: modsel.compare(formulas[-1], modsel.holdout(frame, validation=0.1), cv=None).final_test(),
            lambda: plain_final_test(formulas[-1], frame),
        ),
        "model": (result.model, lambda: smf.ols(formulas[-1], frame).fit()),
        "subsets, logit": (lambda: modsel.compare(search, frame), lambda: plain_subsets(frame, columns[:7])),
        "stepwise": (lambda: modsel.compare(stepwise, frame), lambda: plain_forward(frame, columns)),
        "text": (lambda: repr(result), table.to_string),
        "Markdown": (result.to_markdown, table.to_markdown),
        "LaTeX": (result.to_latex, table.to_latex),
        "plot of differences": (
            lambda: drawn(result.plot),
            lambda: drawn(lambda: table.plot.barh(y="diff", xerr="diff_se")),
        ),
        "plot of residuals": (
            lambda: drawn(lambda: result.plot("residuals")),
            lambda: drawn(lambda: errors.plot.scatter("fitted", "error")),
        ),
    }


def import_seconds():
    code = "import pandas, time; start = time.perf_counter(); import modsel; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def run(wanted):
    if not wanted("calls"):
        return
    rows = []
    for n in (300, 30_000):
        for name, (our_job, their_job) in cases(n).items():
            with single_threaded():
                ours, theirs = timed(our_job, 0.5)[1], timed(their_job, 0.5)[1]
            rows.append((theirs / ours, [name, f"{n:,}", f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.3g}"]))
    show(
        "Other calls, worst first", ["call", "rows", "modsel, s", "plain, s", "ratio"], [row for _, row in sorted(rows)]
    )
    print(f"\nimport modsel adds {import_seconds():.2f} s to importing pandas (target: 0.3).")
