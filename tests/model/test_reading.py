import gc
import math
import pickle

import libsbml
import pytest

from engine.errors import InputError
from engine.model.load import load_model

COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
CELL = """
compartment cell = 2
species A in cell = 3; substanceOnly species B in cell = 4; species $C in cell = 1
turn: A -> B; cell * k * A
k = 0.5; k2 = 2 * k; unused = 9; total := A * cell + B; fixed := 2 * k
"""


def sbml(body, root="", after=""):
    space = 'xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"'
    return f'<sbml {space} {root}><model id="m">{body}</model>{after}</sbml>'


def parameter(value="1"):
    return f'<listOfParameters><parameter id="x" value="{value}" constant="false"/></listOfParameters>'


def rule(math_text):
    math_element = f'<math xmlns="http://www.w3.org/1998/Math/MathML">{math_text}</math>'
    return f'{parameter()}<listOfRules><rateRule variable="x">{math_element}</rateRule></listOfRules>'


def submodels(*names):
    parts = (f'<comp:submodel comp:id="s{k}" comp:modelRef="{name}"/>' for k, name in enumerate(names))
    return f"<comp:listOfSubmodels>{''.join(parts)}</comp:listOfSubmodels>"


def external(source):
    definition = f'<comp:externalModelDefinition comp:id="other" comp:source="{source}"/>'
    after = f"<comp:listOfExternalModelDefinitions>{definition}</comp:listOfExternalModelDefinitions>"
    return sbml(submodels("other"), COMP, after)


def doubling_submodels(levels):
    bodies = [parameter(), *(submodels(f"d{k}", f"d{k}") for k in range(levels))]
    parts = (
        f'<comp:modelDefinition id="d{k}">{body}</comp:modelDefinition>' for k, body in enumerate(bodies)
    )
    after = f"<comp:listOfModelDefinitions>{''.join(parts)}</comp:listOfModelDefinitions>"
    return sbml(submodels(f"d{levels}"), COMP, after)


def doubling_functions(levels):
    nested = "".join(f"function f{k + 1}(x)\nf{k}(f{k}(x))\nend\n" for k in range(levels))
    return f"function f0(x)\nx * x + 1\nend\n{nested}y := f{levels}(time)"


def test_what_a_model_says_of_itself(load):
    model = pickle.loads(pickle.dumps(load(CELL)))
    assert model.parameters == {"k": 0.5, "unused": 9}
    assert model.variables == ("A", "B", "total")
    assert [name for name in model.symbols if not model.acts_on_dynamics(name)] == [
        *("C", "k2", "unused", "total", "fixed")
    ]


def test_amounts_and_concentrations(load, curve):
    model, left = load(CELL), math.exp(-0.5)
    for formula, expected in {
        "A": 3 * left,
        "amount(A)": 6 * left,
        "B": 10 - 6 * left,
        "concentration(B)": 5 - 3 * left,
        "turn": 3 * left,
    }.items():
        assert curve(model, formula, [1]) == pytest.approx([expected]), formula


def test_a_growing_compartment_dilutes(load, curve):
    model = load("compartment V = 1e-15; V' = 1e-15; species A in V = 4; species $B in V = 2; A -> ; V * A")
    assert curve(model, "A", [1]) == pytest.approx([2 / math.e])
    assert curve(model, "B", [1]) == pytest.approx([1])
    assert model.variables == ("A", "B", "V")


def test_an_event_that_resizes_keeps_amounts(load, curve):
    model = load(
        "compartment V = 1; species A in V = 1, B in V = 1, C in V = 1; B' = 1; C -> ; 0\n"
        "at time >= 1: V = 4, C = 6"
    )
    assert [curve(model, name, [2])[0] for name in "ABC"] == pytest.approx([0.25, 1.5, 1.5])


def test_a_local_parameter_can_be_an_unknown(load, curve):
    document = libsbml.readSBMLFromString(load("R: A -> ; k * A; A = 1; k = 100; R_k = 50").sbml)
    local = document.getModel().getReaction(0).getKineticLaw().createLocalParameter()
    local.setId("k")
    local.setValue(1)
    model = load(libsbml.writeSBMLToString(document))
    assert model.parameters == {"k": 100, "R_k": 50, "R_k_": 1}
    assert curve(model, "A", [1], R_k_=2) == pytest.approx([math.exp(-2)])


def test_formulas_may_call_the_models_functions(load, curve):
    model = load("function hill(x, n)\nx^n / (1 + x^n)\nend\nx = 2")
    assert curve(model, "hill(x, 2)", [0]) == pytest.approx([0.8])


def test_a_missing_value_matters_only_where_it_is_needed(load, curve):
    model = load("x' = -k * x; x = 1; y := other")
    assert curve(model, "x", [1], k=1) == pytest.approx([1 / math.e])
    assert curve(model.with_parameters({"k": 2}), "x", [1]) == pytest.approx([math.exp(-2)])
    with pytest.raises(InputError, match=r"model0.ant: no value is given for 'k'$"):
        curve(model, "x", [1])


def test_imports_are_found_beside_the_importer_and_listed(write, curve):
    decay = write(sbml(rule("<ci>x</ci>")), "my parts/grow.xml")
    middle = write('import "grow.xml"\nmodel middle()\ninner: m()\nend', "my parts/middle.ant")
    top = write('// import "none.ant"\nimport "my parts/middle.ant"\nmodel top()\nouter: middle()\nend')
    model = load_model(top)
    assert model.files == (top, middle, decay)
    assert curve(model, "outer_inner_x", [1]) == pytest.approx([math.e])


@pytest.mark.parametrize("folder", ["parts", "my pärts 100%"])
def test_external_models_are_flattened_and_listed(write, load, curve, folder):
    inner = write(sbml(rule("<ci>x</ci>")), f"{folder}/inner.xml")
    outer = write(external("inner.xml"), f"{folder}/outer.xml")
    model = load_model(outer)
    assert model.files == (outer, inner)
    assert curve(load(model.sbml), "s0__x", [1]) == pytest.approx([math.e])


@pytest.mark.parametrize("text", ["// 5 µM\nx = 1", '<?xml version="1.0"?>\n' + sbml(parameter())])
@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("cp1252", "\r")])
def test_files_as_other_systems_save_them(write, text, encoding, end):
    path = write(text)
    path.write_bytes(f"\n{text}".replace("\n", end).encode(encoding))
    assert load_model(path).parameters == {"x": 1}


REFUSED = {
    "syntax": ("x = 1\ny' = 2 * * x", r"model0.ant: line 2"),
    "unknown function": ("x = 1; x' = sine(x)", r"model0.ant: The formula 'sine\(x\)'"),
    "empty": ("// nothing", "empty"),
    "delayed event": ("x = 1; late: at 2 after time > 1: x = 2", "event 'late'.*delay"),
    "delay": ("x = 1; x' = -delay(x, 1)", "rule for 'x'.*delay"),
    "algebraic": ("x = 1; var y; 0 = x + y - 2", "algebraic"),
    "random": ("x := normal(0, 1)", "'distrib'"),
    "no rate law": ("R: A -> B; ;", "reaction 'R'.*no rate law"),
    "import of an address": ('import "https://example.invalid/a.ant"', "nothing is fetched"),
    "import of itself": ('import "model0.ant"', "imports itself"),
    "missing import": ('import "gone.ant"', "gone.ant: there is no such file"),
    "deep brackets": ("x = " + "(" * 50_000 + "1" + ")" * 50_000, "line 1.*limit"),
    "doubling functions": (doubling_functions(40), "function 'f.*limit"),
    "not XML": ("<sbml", "line 1: not valid XML"),
    "not SBML": ("<html/>", "not SBML"),
    "entities": ('<!DOCTYPE sbml [<!ENTITY a SYSTEM "secret.txt">]>' + sbml(parameter("&a;")), "DOCTYPE"),
    "decimal comma": (sbml(parameter("1,5")), "line 1.*value"),
    "unknown MathML": (sbml(rule("<apply><sum/><ci>x</ci></apply>")), "sum"),
    "argument count": (sbml(rule("<apply><divide/><ci>x</ci></apply>")), "rule for 'x'.*divide"),
    "undeclared": (sbml(rule("<ci>xx</ci>")), "'xx' is not declared. Did you mean 'x'"),
    "circle": (sbml(rule("<ci>x</ci>").replace("rateRule", "assignmentRule")), "'x' → 'x'"),
    "package": (sbml("", COMP.replace("comp", "qual")), "'qual'"),
    "deep XML": (sbml(rule("<apply><minus/>" * 50_000 + "<ci>x</ci>" + "</apply>" * 50_000)), "limit"),
    "wide XML": (sbml(rule("<apply><plus/>" + "<ci>x</ci>" * 200_000 + "</apply>")), "limit"),
    "external address": (external("http://example.invalid/a.xml"), "nothing is fetched"),
    "external circle": (external("model0.xml"), "contains itself"),
    "doubling submodels": (doubling_submodels(40), "limit"),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(write, text, cause):
    path = write(text)
    with pytest.raises(InputError, match=cause) as refusal:
        load_model(path)
    assert str(refusal.value).startswith(str(path))


def test_fast_reactions_are_refused(load):
    document = libsbml.readSBMLFromString(load("quick: A -> B; A").sbml)
    assert document.setLevelAndVersion(3, 1, False)
    document.getModel().getReaction(0).setFast(True)
    with pytest.raises(InputError, match=r"reaction 'quick'.*fast"):
        load(libsbml.writeSBMLToString(document))


def test_antimony_is_stopped_when_it_would_run_for_hours(load, monkeypatch):
    monkeypatch.setattr("engine.model.antimony_text._LEAST_SECONDS", 1)
    with pytest.raises(InputError, match="too deeply nested"):
        load("x := " + " % ".join("k" * 12))


@pytest.mark.parametrize("is_running", [True, False])
def test_a_refused_model_leaves_the_cycle_collector_as_it_was(load, is_running):
    (gc.enable if is_running else gc.disable)()
    try:
        with pytest.raises(InputError):
            load("<html/>")
        assert gc.isenabled() == is_running
    finally:
        gc.enable()
