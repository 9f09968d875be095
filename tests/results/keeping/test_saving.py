import json
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.special
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import TimeSeriesSplit

from modsel import Metric, ModselError, compare, estimator, glm, holdout, load, sharpe, subsets, tweedie_deviance
from modsel.saved import document
from tests.extensions.logistic_errors import LogisticErrors
from tests.extensions.plain_line import line
from tests.results.keeping.cases import CASES, DATA, fit_of, rows
from tests.results.keeping.same import check_same

NEW = rows(30, seed=1)
NEW.loc[0, "site"], NEW.loc[1, "x"] = 99, np.nan


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def named_by(fit, path):
    with pytest.warns(UserWarning, match="only names"):
        return fit.save(path)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_fit_answers_all_alike(name, path):
    using = named_by(fit_of(name), path) if name in ("own function", "estimator") else fit_of(name).save(path)
    check_same(load(path, using or None), fit_of(name), NEW)
    file = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert file["format"] == 1 and file["check"]["rows"]


def test_unseen_levels_are_refused_or_averaged_alike(path):
    new = NEW.assign(g=NEW["g"].mask(NEW.index < 5, "d"))
    for name in ("line", "separated", "contrasts"):
        fit_of(name).save(path)
        check_same(load(path), fit_of(name), new)
        with pytest.raises(ModselError, match="level that the training rows lacked"):
            load(path).predict(new)


def test_a_level_of_only_zeros_under_a_hurdle(path):
    data = DATA.assign(count=DATA["count"] * (DATA["g"] != "c"))
    fit = compare(glm("count ~ x + g", "poisson", hurdle="~ 1"), data, cv=None).chosen
    fit.save(path)
    check_same(load(path), fit, NEW)
    assert "where g is one of ['c']" in fit.equation()


KINDS = {
    "zoned": (lambda d: d["day"].dt.tz_localize("Europe/Oslo"), "I(v > median(v)) + v.dt.hour + v"),
    "periods": (lambda d: d["day"].dt.to_period("Q"), "C(v) + I(v >= '2025Q1'):x"),
    "dates as levels": (lambda d: d["day"].dt.to_period("Y").dt.start_time.dt.date, "C(v)"),
    "durations": (lambda d: d["day"] - d["day"].min(), "center(v)"),
    "intervals": (lambda d: pd.cut(d["z"], [-9, 0, 1, 9]), "v"),
    "ordered": (lambda d: pd.Categorical(d["g"], ["c", "none", "b", "a"], ordered=True), "I(v > 'b')"),
    "gappy booleans": (lambda d: d["flag"].astype("boolean").mask(d["gappy"].isna()), "impute(v)"),
    "gappy text": (lambda d: d["g"].mask(d["gappy"].isna()), "impute(v) + impute(v, 'none'):z"),
    "long identifiers": (lambda d: d["site"] + 2**60, "(1 | v)"),
    "decimals": (lambda d: pd.Categorical(d["times"].map(Decimal)), "v"),
    "any text": (lambda d: d["g"].map({"a": 'ü "q"\\', "b": "12", "c": "日本"}), "v"),
    "means by level": (lambda d: d["g"], "v.map(z.groupby(v).mean())"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_columns_of_every_kind(kind, path):
    make, terms = KINDS[kind]
    data = DATA.assign(v=make)
    fit = compare(f"y ~ x + {terms}", data, cv=None).chosen
    fit.save(path)
    check_same(load(path), fit, data[:20])


def test_odd_names_stay_names(path):
    data = DATA.rename(columns={"x": "Q('z')", "z": "_c0", "u": "log", "y": "a b"})
    fit = compare("`a b` ~ scale(`Q('z')`) + I(`_c0` - mean(`_c0`)) + log", data, cv=None).chosen
    fit.save(path)
    check_same(load(path), fit, data[:20])


def test_learned_values_are_under_their_own_text(path):
    fit_of("learned").save(path)
    factors = {own["label"]: own for own in json.loads(path.read_text())["factors"]}
    assert factors["I(u > median(u))"]["given"] == [{"of": "median(Q('u'))", "summary": DATA["u"].median()}]
    imputed = factors["poly(impute(gappy), 3)"]["transforms"][0]
    assert (imputed["of"], imputed["value"]) == ("impute(Q('gappy'))", pytest.approx(DATA["gappy"].mean()))


def test_the_scale_is_named(path):
    for candidates, scale in (
        ("log(amount) ~ x + z", "log(amount)"),
        (["log(amount) ~ x + z", "amount ~ 1"], "amount"),
    ):
        fit = compare(candidates, DATA, cv=None).chosen
        fit.save(path)
        assert json.loads(path.read_text())["predicts"] == load(path).predict(NEW).name == scale
        assert fit.predict(NEW, "prediction").columns.name == scale


def test_no_row_is_in_the_file(path):
    data = rows(5000).assign(name=[f"person {n} {'ab'[n % 2]}" for n in range(5000)], x=lambda d: d["x"] + 1e-7)
    candidates = ["event ~ x + I(name.str.endswith('a'))", "event ~ site"]
    compare(candidates, holdout(data), cv=3, calibrate="isotonic").final_test().chosen.save(path)
    text = path.read_text()
    assert len(text) < 12_000 and "person" not in text and "amount" not in text
    assert sum(repr(value) in text for value in set(data["x"])) < 10  # extremes and quartiles
    assert load(path).predict({"x": 0, "name": "anna"}).notna().all()


def test_an_average_over_many_subsets_is_small(path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 15))).add_prefix("v")
    fit = compare(subsets("v0 ~ ."), data, rule="average").chosen
    fit.save(path)
    assert path.stat().st_size < 60_000 and len(pickle.dumps(fit)) < 1_000_000
    check_same(load(path), fit, data[:3])


def test_effects_of_a_loaded_fit(path):
    for name, term in (("splines", "x"), ("line", "g"), ("line", "day"), ("jackknife", "site"), ("mixed logit", "x")):
        fit_of(name).save(path)
        ours, theirs = load(path).effects(term), fit_of(name).effects(term)
        assert len(ours) == len(theirs)
        pd.testing.assert_frame_equal(ours.iloc[[0, -1]], theirs.iloc[[0, -1]], check_index_type=False)


def test_structure_and_metrics_are_kept(path):
    metrics = [tweedie_deviance(1.5), sharpe("u", periods=12), "r2"]
    fit = compare("amount ~ z", DATA, cv=TimeSeriesSplit(2), metrics=metrics).chosen
    fit.save(path)
    check_same(load(path), fit, DATA)


def test_a_loaded_fit_is_a_rival_and_is_saved_and_pickled_again(path, tmp_path):
    fit_of("splines").save(path)
    loaded = load(path)
    expected = fit_of("line").evaluate(NEW, against=fit_of("splines")).table
    pd.testing.assert_frame_equal(fit_of("line").evaluate(NEW, against=loaded).table, expected)
    for again in (pickle.loads(pickle.dumps(loaded)), pickle.loads(pickle.dumps(fit_of("splines")))):
        again.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_another_process_needs_only_the_file(path):
    fit_of("stack").save(path)
    code = f"import modsel; print(modsel.load({str(path)!r}).predict(dict(x=0.5, z=1, site=3)).item())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert float(printed) == pytest.approx(fit_of("stack").predict({"x": 0.5, "z": 1, "site": 3}).item(), rel=1e-12)


def test_constants_are_saved_and_code_is_named(path):
    knots, table, root = [-0.5, 0.5], pd.Series({"a": 1.0, "b": 3.0, "c": 4.0}), np.sqrt  # noqa: F841

    def bend(x):
        return np.maximum(x - 0.2, 0)

    def middle(x):
        return x.median()

    terms = "ns(x, knots=knots) + g.map(table) + root(w) + bend(z) + scipy.special.expit(u) + I(u > middle(u))"
    fit = compare(f"y ~ {terms} + hour.apply(lambda v: v % 5) + np.sinc(w)", DATA, cv=None).chosen
    using = named_by(fit, path)
    assert list(using) == ["bend", "scipy.special.expit", "hour.apply(lambda v: v % 5)", "np.sinc"]
    assert using["bend"] is bend and using["scipy.special.expit"] is scipy.special.expit
    check_same(load(path, using | {"hour.apply(lambda v: v % 5)": lambda hour: hour % 5}), fit, NEW)
    with pytest.raises(ModselError, match="needs 'bend', 'np.sinc', which it only names"):
        load(path, {name: own for name, own in using.items() if name not in ("bend", "np.sinc")})
    with pytest.raises(ModselError, match="made-up row, and now predicts .* Pass the very 'bend'"):
        load(path, using | {"bend": lambda x: np.maximum(x - 0.21, 0)})
    with pytest.raises(ModselError, match="no longer predicts"):
        load(path, using | {"bend": None})


def test_two_functions_of_one_name(path):
    def spec(power):
        def bend(x):
            return np.abs(x) ** power

        return glm("y ~ x + bend(x)", "gaussian")

    fit = compare({"one": spec(1), "two": spec(2)}, DATA, cv=None, rule="average").chosen
    using = named_by(fit, path)
    assert list(using) == ["bend", "bend #2"]
    check_same(load(path, using), fit, NEW)


def test_a_stateful_transform_of_the_callers(path):
    import patsy

    class Least:
        def memorize_chunk(self, x):
            self.least = x.min()

        def memorize_finish(self):
            pass

        def transform(self, x):
            return (x - self.least) ** 2

    above = patsy.stateful_transform(Least)
    fit = compare("y ~ above(x)", DATA, cv=None).chosen
    check_same(load(path, named_by(fit, path) | {"above": above}), fit, NEW)
    with pytest.raises(ModselError, match="inside patsy, where it cannot be saved"):
        compare("y ~ patsy.center(x)", DATA, cv=None).chosen.save(path)


@pytest.mark.parametrize("raw", [False, True])
def test_an_estimator_is_named(raw, path):
    trees = HistGradientBoostingRegressor(max_iter=10, loss="poisson")
    formula = "count ~ x + g + scale(gappy) + offset(log(exposure))"
    models = {"trees": estimator(trees, formula, raw=raw), "glm": "count ~ z + offset(log(exposure))"}
    result = compare(models, DATA, cv=3, rule="stack", family="poisson")
    using = named_by(result.chosen, path)
    assert using == {"trees": result.model("trees")}
    check_same(load(path, using), result.chosen, NEW)
    other = compare(estimator(trees, formula, raw=raw), DATA[:200], cv=2, family="poisson").model()
    with pytest.raises(ModselError, match="Pass the very 'trees'"):
        load(path, {"trees": other})


def test_a_metric_of_the_callers_is_needed_only_to_be_scored(path):
    def cubed(y, prediction):
        return np.abs(y - prediction) ** 3

    fit = compare("y ~ x", DATA, cv=None, metrics=Metric("cubed", cubed)).chosen
    for using in (named_by(fit, path), {"cubed": cubed}):
        check_same(load(path, using), fit, NEW)
    without = load(path).evaluate(NEW)
    assert "cubed" not in without.table.index and "leave out 'cubed'" in without.notes[0]


def test_extensions(path):
    fit = compare(glm("y ~ x", LogisticErrors), DATA, cv=None).chosen
    assert named_by(fit, path) == {"LogisticErrors": LogisticErrors}
    check_same(load(path, {"LogisticErrors": LogisticErrors}), fit, NEW)
    with pytest.raises(ModselError, match="This kind of model cannot be saved"):
        compare(line("y ~ x"), DATA, cv=None).chosen.save(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    fit_of("line").save(path)
    before = path.read_bytes()
    monkeypatch.setattr(document, "MOST_BYTES", 2000)
    with pytest.raises(ModselError, match="would pass the limit"):
        fit_of("splines").save(path)
    assert path.read_bytes() == before and len(list(path.parent.iterdir())) == 1


def test_every_level_that_a_function_looks_up_is_checked(path):
    table = {f"zone {number}": number / 50 for number in range(70)}

    def rated(zone):
        return zone.map(table)

    for n in (240, 700):  # first too few rows for a zone's name to be kept, and then enough
        data = rows(n).assign(zone=[f"zone {number % 70}" for number in range(n)])
        using = named_by(compare("y ~ x + rated(zone)", data, cv=None), path)
        for zone in ["zone 1"] if n == 240 else ["zone 1", "zone 69", "zone 8"]:
            with pytest.raises(ModselError, match="Pass the very 'rated'"):
                load(path, {"rated": lambda column, zone=zone: column.map(table | {zone: 5})})
    assert len(load(path, using).effects("x")) == 100


def test_effects_ask_for_text_that_was_withheld(path):
    fit = compare("y ~ x + name.str.len()", DATA.assign(name=DATA.index.map("person {}".format)), cv=None).chosen
    fit.save(path)
    with pytest.raises(ModselError, match="holds no value of name"):
        load(path).effects("x")
    pd.testing.assert_frame_equal(load(path).effects("x", at={"name": "Bo"}), fit.effects("x", at={"name": "Bo"}))


def test_grids_of_effects_are_kept(path):
    data = DATA.assign(quarter=DATA["day"].dt.to_period("Q"))
    fit = compare("y ~ cut(z, 3) + quarter + day", data, cv=None).chosen
    fit.save(path)
    for term in ("z", "quarter"):
        pd.testing.assert_frame_equal(load(path).effects(term), fit.effects(term), check_index_type=False)
    assert load(path).effects("day").index.is_normalized
    assert "day, as a number, is in days since 1970-01-01" in fit.equation()


def test_unused_levels_of_a_predictor_are_left_out(path):
    compare("y ~ g", DATA.assign(g=pd.Categorical(DATA["g"], [*"abc", "secret"], ordered=True)), cv=None).save(path)
    assert "secret" not in path.read_text()


def test_what_save_returns_can_be_pickled(path):
    fit = compare("y ~ hour.apply(lambda v: v % 5) + C(day.dt.day_name())", DATA, cv=None).chosen
    check_same(load(path, pickle.loads(pickle.dumps(named_by(fit, path)))), fit, NEW)
