"""Each fault gets one message with the file, the key and the cause."""

import pytest

from engine.problem.campaign import load_campaign

FRESH = 'gel = { bounds = [0.1, 10], per = "result" }'
BLOT = 'blot = { formula = "gel * P" }'


def assay(keys):
    return {"assays": f"x = {{ price = 1, {keys} }}"}


def course(keys):
    return assay(f'observe = ["S", "P"], times = [1, 2], {keys}')


def perturbation(keys):
    return {"perturbations": f"x = {{ price = 1, {keys} }}"}


def prediction(keys):
    return {"predictions": f"x = {{ times = [1, 2], {keys} }}"}


def swap(old, new):
    return {"swap": (old, new)}


def combined(first, second):
    lines = f"a = {{ price = 0, {first} }}\nb = {{ price = 0, {second} }}"
    return {"top": 'combine = [["a"], ["b"]]', "perturbations": lines}


def with_gel(**changes):
    return {"parameters": FRESH, "observables": BLOT, **swap("truth = {", "truth = { gel = 1,"), **changes}


FAULTS = [
    (swap("budget", "budgte"), "unknown key 'budgte'. Did you mean 'budget'?"),
    (swap("budget = 1500", ""), "'budget' is missing"),
    (swap("1500", "-1"), "budget: should be at least 0, not -1"),
    (swap("1500", "true"), "budget: should be a number, not true"),
    (swap("1500", '"1,500"'), "budget: should be a number"),
    (swap("1500", "nan"), "budget: should be a finite number"),
    (swap("1500", "1" + "0" * 400), "budget: should be a number"),
    (
        swap("1500", "1,500"),
        "not valid TOML: Expected newline or end of document after a statement (at line 4",
    ),
    (swap("model.ant", "modle.ant"), "modle.ant: there is no such file"),
    (swap('model = "model.ant"', ""), "'model' (or 'petab') is missing"),
    ({"top": 'petab = "p.yaml"'}, "'model' cannot go with 'petab'"),
    ({"top": 'start_state = "S"'}, "start_state: only a Markov chain"),
    ({"parameters": 'targets = ["vmax"]'}, "parameters.targets: this key belongs at the top"),
    ({"perturbations": 'combine = [["a"], ["b"]]'}, "perturbations.combine: this key belongs at the top"),
    ({"parameters": "enzym = { bounds = [1, 2] }"}, "no formula uses it. Did you mean 'enzyme'?"),
    ({"parameters": '"q*" = { bounds = [1, 2] }'}, "'q*' matches nothing"),
    ({"parameters": '"?2" = { bounds = [1, 2] }'}, "both '?2' and 'k?' match 'k2'"),
    ({"parameters": "convert = { bounds = [1, 2] }"}, "parameters.convert: 'convert' is computed by a rule"),
    ({"parameters": "enzyme = {}"}, "parameters.enzyme: the key 'bounds' is missing"),
    ({"parameters": "enzyme = { bounds = [2, 1] }"}, "a lower and then a higher"),
    ({"parameters": "enzyme = { bounds = [1, nan] }"}, "a lower and then a higher"),
    ({"parameters": "enzyme = { bounds = [1, inf] }"}, "infinite 'bounds'"),
    ({"parameters": "enzyme = { bounds = [1, 2, 3] }"}, "should list at most 2"),
    ({"parameters": "enzyme = { bounds = [1, 2], median = 1 }"}, "both 'median' and 'log10_sd'"),
    ({"parameters": "enzyme = { bounds = [1, 2], median = 3, log10_sd = 1 }"}, "hold its 'median'"),
    ({"parameters": 'enzyme = { bounds = [1, 2], per = "gel" }'}, "per: should be 'result'"),
    ({"known": "vmax = 1"}, "'vmax' is in [known] too"),
    ({"known": "enzym = 1"}, "known.enzym: 'enzym' is not in the model"),
    ({"top": 'targets = ["vmx"]'}, "targets: 'vmx' is not an unknown in [parameters]. Did you mean 'vmax'?"),
    (with_gel(top='targets = ["gel"]'), "targets: 'gel' is new for each result"),
    (with_gel(**prediction('observe = ["blot"]')), "predictions.x: this depends on 'gel'"),
    (with_gel(**prediction('observe = ["P"], set = { S = "gel" }')), "this depends on 'gel'"),
    (with_gel(**prediction('observe = ["P"], noise = { absolute = "gel" }')), "this depends on 'gel'"),
    (with_gel(**assay('reveal = ["gel"]')), "assays.x.reveal: 'gel' is new for each result"),
    (swap("absolute = 0.05\nrelative = 0.1", "absolute = 0"), "noise: no reading is free of noise"),
    (swap("absolute = 0.05", "absolute = -0.05"), "noise.absolute: should be at least 0"),
    (swap("absolute = 0.05", 'absolute = "S"'), "noise.absolute: 'S' is not an unknown"),
    (swap("absolute = 0.05", "log10_sd = 0.1"), "'relative' cannot go with 'log10_sd'"),
    (swap("[noise]\nabsolute = 0.05\nrelative = 0.1\nfloor = 0", ""), "assays.product: 'P' has no noise"),
    ({"observables": 'x = { formula = "2 * Pp" }'}, "observables.x.formula: "),
    ({"observables": 'Time = { formula = "P" }'}, "heads another column"),
    ({"perturbations": "x = { set = { S = 1 } }"}, "perturbations.x: the key 'price' is missing"),
    (perturbation("set = { enzym = 1 }"), "set.enzym: 'enzym' is not a symbol of the model. Did you mean"),
    (perturbation("set = { convert = 1 }"), "set.convert: 'convert' is computed by a rule"),
    (perturbation("set = { S = true }"), "set.S: should be a number, or a formula"),
    (perturbation("set = { S = inf }"), "set.S: should be a finite number"),
    (perturbation('set = { S = "1 / 0" }'), "set.S: '1 / 0' is not a finite number"),
    (perturbation("set = { S = 1 }, scale = { S = 2 }"), "'set' and 'scale' conflict on 'S' at the start"),
    (perturbation('set = { k3 = 2, k2 = "k3" }'), "uses 'k3', which is changed at the same"),
    (perturbation('scale = { enzyme = 2, k2 = "enzyme" }'), "uses 'enzyme', which is changed at the same"),
    ({"assays": 'x = { observe = ["P"], times = [1] }'}, "assays.x: the key 'price' is missing"),
    ({"assays": '"inhibitor/product" = { price = 1, reveal = ["Km"] }'}, "two experiments would have the id"),
    (
        {"top": 'combine = [["wild_type"], ["inhibitor"]]', "perturbations": '"wild_type+inhibitor" = {}'},
        "two perturbations would have the name",
    ),
    (perturbation("add = { S = 1 }"), "perturbations.x: unknown key 'add'"),
    (perturbation("steps = [{ at = 1 }]"), "steps[1]: a step needs"),
    (perturbation("steps = [{ at = -1, add = { S = 1 } }]"), "should be at least 0"),
    (perturbation("steps = [{ at = [1, 1], add = { S = 1 } }]"), "listed twice"),
    (perturbation("steps = [{ at = 1, add = { convert = 1 } }]"), "steps[1].add.convert: "),
    (perturbation('condition = "c0"'), "not a condition of a PEtab problem"),
    *[({"perturbations": f'"a{mark}b" = {{ price = 0 }}'}, "cannot be a name") for mark in "@\t"],
    ({"top": 'combine = [["wild_type"], ["inhibitr"]]'}, "Did you mean 'inhibitor'?"),
    ({"top": 'combine = [["wild_type", "inhibitor"]]'}, "combine: should list at least 2"),
    ({"top": 'combine = [["inhibitor"], ["inhibitor"]]'}, "cannot be combined with itself"),
    (combined("set = { S = 1 }", "set = { S = 2 }"), 'combine."a+b": two values conflict'),
    (combined("set = { S = 1 }", "scale = { S = 2 }"), "conflict on 'S'"),
    (combined("preequilibrate = true", "preequilibrate = false"), "conflict on 'preequilibrate'"),
    (
        combined("steps = [{ at = 3, set = { S = 1 } }]", "steps = [{ at = 3, add = { S = 1 } }]"),
        "conflict on 'S' at time 3",
    ),
    (assay('observe = ["Pp"], times = [1]'), "assays.x.observe: 'Pp' is not a symbol"),
    (assay('observe = ["P", "P"], times = [1]'), "'P' is listed twice"),
    (assay('observe = ["P"]'), "'times' is missing"),
    (assay("times = [1]"), "'observe' is missing"),
    (assay('observe = ["P"], times = []'), "times: should list at least 1"),
    (assay('observe = ["P"], times = [1, nan]'), "times[2]: should be at least 0"),
    (assay('observe = ["P"], times = { stop = 1, step = 0 }'), "times.step: should be more than 0"),
    (assay('observe = ["P"], times = { start = 2, stop = 1, step = 1 }'), "is before 'start'"),
    (assay('observe = ["P"], times = { end = 1, step = 1 }'), "assays.x.times: unknown key 'end'"),
    (assay('observe = ["P"], times = [1, 1], choose_times = 1'), "cannot repeat with 'choose_times'"),
    (course("choose = 3"), "'choose' is 3, but 'observe' lists only 2"),
    (course("choose = 1.5"), "choose: should be a whole number"),
    (course("choose_times = 3"), "'choose_times' is 3"),
    (course("repeat = 0"), "repeat: should be at least 1"),
    (course('only = ["wildtype"]'), "only: 'wildtype' is not a perturbation. Did you mean 'wild_type'?"),
    (course("only = []"), "only: should list at least 1"),
    (course('together = ["wild_type", "none"]'), "together: 'none' is not a perturbation"),
    (course('together = ["wild_type"], only = ["inhibitor"]'), "'only' cannot go with 'together'"),
    (course("count = 10"), "count: only a Markov chain"),
    (course("placeholders = { a = 1 }"), "placeholders.a: 'a' is not a placeholder"),
    (course("preequilibrate = true"), "assays.x: unknown key 'preequilibrate'"),
    (assay('reveal = ["enzyme"]'), "reveal: 'enzyme' is not an unknown"),
    (assay('reveal = ["Km"], repeat = 2'), "an exact 'reveal' gains nothing"),
    *[
        (assay(f'reveal = ["Km"], {key} = {value}'), f"'{key}' cannot go with 'reveal'")
        for key, value in {
            "times": [1],
            "only": ["inhibitor"],
            "together": ["inhibitor", "wild_type"],
            "observe": ["P"],
            "choose": 1,
            "choose_times": 1,
            "price_per_time": 1,
        }.items()
    ],
    (prediction('observe = ["P"], perturbation = "inhibit"'), "perturbation: 'inhibit' is not"),
    (prediction('observe = ["P"], perturbation = "low_substrate", set = { S = 2 }'), "two values conflict"),
    (
        prediction('observe = ["P"], summary = ["AUC"]'),
        "summary: 'AUC' is not 'auc', 'max', 'min' or 'time_of_max'. Did you",
    ),
    ({"predictions": 'x = { observe = ["P"], times = [1], summary = ["auc"] }'}, "at least two 'times'"),
    (
        {"top": 'data = [{ file = "none.csv", perturbation = "wild_type" }]'},
        "none.csv: there is no such",
    ),
    ({"top": 'data = [{ file = "a.csv", assay = "prodct" }]'}, "data[1].assay: 'prodct' is not an assay"),
    (swap(", k3 = 0.12", ""), "simulated_lab.truth: the true value of 'k3' is missing"),
    (swap("k3 = 0.12", "k3 = 12"), "k3 = 12 is outside its bounds [0.001, 10]"),
    (swap("k3 = 0.12", "k3 = 0.12, enzyme = 2"), "truth: 'enzyme' is not an unknown"),
    (swap('{ perturbation = "wild_type", ', "{ "), "start[1]: the key 'perturbation' is missing"),
]


@pytest.mark.parametrize(("changes", "expected"), FAULTS, ids=[expected for _, expected in FAULTS])
def test_a_fault_is_named(pathway, refusal, changes, expected):
    assert expected in refusal(pathway, **changes)


@pytest.mark.parametrize(
    ("table", "lines", "expected"),
    [
        ("vmax,Kmm\n1,2\n2,3", "", "column 2 ('Kmm'): this is no parameter of the model. Did you mean 'Km'?"),
        ("vmax\n1\nmany", "", "row 3"),
        ("vmax\n1", "", "at least two rows"),
        ("vmax\n1\n200", "", "member 2 has vmax = 200, outside its bounds"),
        ("enzyme\n1\n2", 'enzyme = { per = "result" }', "new for each result"),
    ],
)
def test_a_faulty_population(pathway, refusal, table, lines, expected):
    assert expected in refusal(pathway, 'population = "p.csv"', files={"p": table}, parameters=lines)


def test_a_parameter_with_no_value_must_be_given_one(write, refusal):
    text = """
        model = "model.ant"
        budget = 1
        parameters.a = { bounds = [1, 2] }
        assays.x = { price = 1, observe = ["x"], times = [1], noise = { absolute = 1 } }
    """
    assert "no value is given for 'b'" in refusal(load_campaign, write(text, "x' = a - b * x; x = 1"))


def test_a_file_as_windows_saves_it(pathway, refusal):
    clean = pathway("# in µM")
    text = clean.path.read_text("utf-8")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        clean.path.write_text(text, encoding, newline="\r\n")
        assert load_campaign(clean.path).fingerprint == clean.fingerprint
    clean.path.write_text(text.replace("Three", "Drëi"), "cp1252")
    assert "Save it as UTF-8" in refusal(load_campaign, clean.path)
