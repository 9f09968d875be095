import json
import random

import numpy as np
import pytest

from modsel import ModselError, load
from modsel.formula import functions
from modsel.saved import document
from tests.results.keeping.cases import fit_of, rows
from tests.results.keeping.same import answer, questions

NEW = rows(4, seed=1)
NONSENSE = [
    None,
    True,
    -1,
    0,
    10**30,
    1e308,
    "nan",
    "",
    "x",
    [],
    [[]],
    [1, "a"],
    {},
    {"type": "range"},
    {"diagonal": [1]},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def file_of(name, path):
    fit_of(name).save(path)
    return json.loads(path.read_text())


def resealed(file, path):
    """As someone would who edits it on purpose."""
    path.write_text(json.dumps(file | {"checksum": document.checksum(json.dumps(file))}))
    return path


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[1]", "no saved fit"),
        (lambda text: text.replace('"format": 1', '"format": true'), "no saved fit"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.* Upgrade"),
        (lambda text: text.replace('"rmse"', '"mae"'), "checksum"),
        (lambda text: "[" * 10**6, "nested too deeply"),
        (lambda text: '{"format": ' + "1" * 10**6 + "}", "not JSON"),
    ],
)
def test_damage_is_refused(damage, said, path):
    fit_of("line").save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ModselError, match=f"fit.json' cannot be loaded.*{said}"):
        load(path)


def test_what_is_no_file_of_a_fit(path):
    with pytest.raises(ModselError, match="Cannot read .*fit.json"):
        load(path)
    with pytest.raises(ModselError, match="path must be a file's name"):
        load(3)
    path.write_bytes(b"\x80\x05\x95 a pickle")
    with pytest.raises(ModselError, match="not JSON"):
        load(path)
    with pytest.raises(ModselError, match="using= takes a dict"):
        load(path, [len])
    with path.open("wb") as file:
        file.truncate(document.MOST_BYTES + 1)
    with pytest.raises(ModselError, match="past the limit"):
        load(path)


def test_other_tools_may_write_it_again(path):
    def as_javascript_would(digits):
        return int(float(digits)) if float(digits).is_integer() and abs(float(digits)) < 1e15 else float(digits)

    fit_of("learned").save(path)
    file = json.loads(path.read_text(), parse_float=as_javascript_would)
    path.write_text(json.dumps(file, sort_keys=True, indent=4).replace("\n", "\r\n"), "utf-8-sig")
    np.testing.assert_allclose(load(path).predict(NEW), fit_of("learned").predict(NEW), rtol=1e-12)


def test_a_changed_library_is_noticed(path, monkeypatch):
    fit_of("exposure").save(path)
    from modsel.formula.factor import BUILT_IN

    monkeypatch.setitem(BUILT_IN, "log", functions.FUNCTIONS["log2"])
    with pytest.raises(ModselError, match="a library has changed"):
        load(path)


@pytest.mark.parametrize(
    "code",
    [
        "Q('x').to_csv({marker})",
        "Q('x') + (open({marker}, 'w') is None)",
        "Q('x') + len(str(np.savetxt({marker}, Q('x'))))",
        "Q('x').apply('to_csv', args=[{marker}])",
        "Q('x').pipe(pd.to_pickle, {marker})",
        "Q('x').map(lambda v: open({marker}, 'w'))",
        "[open({marker}, 'w') for v in Q('x')]",
        "I(np).savetxt({marker}, Q('x'))",
        "__import__('pathlib').Path({marker}).touch() or Q('x')",
        "log.__globals__['np'].savetxt({marker}, Q('x'))",
        "_call('slot', ｏpen, {marker}, 'w') and Q('x')",
    ],
)
def test_no_code_runs_even_under_a_right_checksum(code, path):
    file, marker = file_of("line", path), path.with_name("ran")
    file["factors"][0]["expression"] = code.format(marker=repr(str(marker)))
    for given in (None, [{"of": name, "constant": None} for name in ("open", "np", "pd", "_call", "__import__")]):
        file["factors"][0]["given"] = given
        with pytest.raises(ModselError, match="fit.json"):
            load(resealed(file, path))
    assert not marker.exists()


def places_in(value):
    """Each container with each of its keys, but only the first few of a list."""
    keys = value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize(
    "name",
    ["learned", "absorbed by groups", "count hurdle", "crossed", "smooths by", "average of subsets", "isotonic"],
)
def test_fuzzed_entries_are_refused_or_still_predict_alike(name, path):
    text, draw, refused = json.dumps(file_of(name, path)), random.Random(name), 0
    expected = fit_of(name).predict(NEW, unseen="average")
    for _ in range(40):
        file = json.loads(text)
        container, key = draw.choice(list(places_in(file)))
        if draw.random() < 0.25:
            del container[key]
        else:
            container[key] = draw.choice(NONSENSE)
        try:
            fit = load(resealed(file, path))
        except ModselError:
            refused += 1
            continue
        found = answer(questions(NEW)["means"], fit)
        assert isinstance(found, str) or np.allclose(found, expected, rtol=1e-5) or name in ("crossed", "isotonic")
    assert refused > 20


def test_fuzzed_bytes_are_refused_or_change_nothing(path):
    fit_of("slopes").save(path)
    content, draw = path.read_bytes(), random.Random(0)
    for _ in range(300):
        place = draw.randrange(len(content))
        path.write_bytes(content[:place] + draw.randbytes(draw.randrange(3)) + content[place + draw.randrange(1, 4) :])
        try:
            load(path)
        except ModselError:
            continue
        assert document.checksum(path.read_bytes()) == document.checksum(content)
