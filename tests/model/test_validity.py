"""Drawings never get a model refused. A fault that changes its meaning always does."""

from pathlib import Path

import pytest

from engine.errors import InputError
from engine.model.load import load_model

CASES = Path(__file__).parent / "cases"
LAYOUT = "http://www.sbml.org/sbml/level3/version1/layout/version1"
ONE, TWO, X = "<cn>1</cn>", "<cn>2</cn>", "<ci>x</ci>"
SPACES = {2: "level2/version4", 3: "level3/version1/core"}


def sbml(level=2, root="", after="", constant="false", **lists):
    """A model with the parameter x, and these lists."""
    lists.setdefault("Parameters", f'<parameter id="x" value="0" constant="{constant}"/>')
    order = "FunctionDefinitions Compartments Species Parameters InitialAssignments Rules Reactions Events"
    body = "".join(f"<listOf{k}>{lists[k]}</listOf{k}>" for k in order.split() if k in lists)
    head = (
        f'xmlns="http://www.sbml.org/sbml/{SPACES[level]}" level="{level}" version="{4 if level == 2 else 1}"'
    )
    return f'<sbml {head} {root}><model id="m">{body}{after}</model></sbml>'


def math(text):
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{text}</math>'


def holder(tag, attributes, formula=ONE):
    return f"<{tag} {attributes}>{math(formula) if formula else ''}</{tag}>"


def rate(formula=ONE, **options):
    return sbml(Rules=holder("rateRule", 'variable="x"', formula), **options)


def function(body, arguments="a", annotation=""):
    bound = "".join(f"<bvar><ci>{name}</ci></bvar>" for name in arguments)
    formula = math(f"<lambda>{bound}{body}</lambda>")
    return f'<functionDefinition id="f">{annotation}{formula}</functionDefinition>'


def reaction(species='initialAmount="1"', reference="/>", local="", home="", **lists):
    return sbml(
        Compartments=f'<compartment id="c" size="2" {home}/>',
        Species=f'<species id="A" compartment="c" {species}/>',
        Reactions=f'<reaction id="J"><listOfReactants><speciesReference species="A" {reference}'
        f"</listOfReactants><kineticLaw>{math(ONE)}{local}</kineticLaw></reaction>",
        **lists,
    )


def event(assignments, trigger="<true/>"):
    trigger = trigger and holder("trigger", "", trigger)
    return f'<event id="e">{trigger}<listOfEventAssignments>{assignments}</listOfEventAssignments></event>'


START, ASSIGN = holder("initialAssignment", 'symbol="x"'), holder("eventAssignment", 'variable="x"')
CALL, LOCAL = f"<apply><ci>f</ci>{ONE}</apply>", '<parameter id="k" value="1"/>'
RANDOM = '<annotation><distribution xmlns="http://sbml.org/annotations/distribution"/></annotation>'
INVALID = {
    "decimal comma": ((CASES / "decimal-comma.xml").read_text(), "'1,5' is not a number"),
    "rateOf in level 2": ((CASES / "rateof-in-level-2.xml").read_text(), "'rateOf'.*derivative"),
    "two starts": ((CASES / "two-initial-assignments.xml").read_text(), "'x' has two initial assignments"),
    "spaced number": (rate("<cn>1 000</cn>"), "'1 000'"),
    "Fortran exponent": (rate("<cn>1d-3</cn>"), "'1d-3'"),
    "empty number": (rate("<cn/>"), "not a number"),
    "broken integer": (rate('<cn type="integer">1.5</cn>'), "'1.5'.*integer"),
    "huge integer": (rate('<cn type="integer">99999999999999999999</cn>'), "integer"),
    "broken exponent": (rate('<cn type="e-notation">1<sep/>2.5</cn>'), "e-notation"),
    "half a fraction": (rate('<cn type="rational">3</cn>'), "rational"),
    "untyped fraction": (rate("<cn>1<sep/>2</cn>"), "not a number"),
    "base": (rate('<cn type="integer" base="8">17</cn>'), "base"),
    "bare text": (rate(f"<apply><times/>2{X}</apply>"), "'2'"),
    "operand within its operator": (rate(f"<apply><plus>{ONE}</plus>{TWO}</apply>"), "<plus> cannot hold"),
    "number within a constant": (rate(f"<pi>{TWO}</pi>"), "<pi> cannot hold"),
    "split name": (rate("<ci>x<sep/>y</ci>"), "<ci> cannot hold"),
    "two formulas": (rate(ONE + TWO), "<math> holds 2"),
    "two maths": (sbml(Rules=f'<rateRule variable="x">{math(ONE)}{math(TWO)}</rateRule>'), "math"),
    "no operator": (rate(f"<apply>{ONE}{TWO}</apply>"), "no operator"),
    "two operators": (rate(f"<apply><plus/><times/>{ONE}{TWO}</apply>"), "<times>"),
    "stray base": (rate(f"<apply><root/><logbase>{TWO}</logbase>{TWO}</apply>"), "<root/>"),
    "half a piece": (rate(f"<piecewise><piece>{ONE}</piece></piecewise>"), "<piece> holds 1"),
    "two otherwise": (rate(f"<piecewise>{f'<otherwise>{ONE}</otherwise>' * 2}</piecewise>"), "otherwise"),
    "rule without formula": (rate(""), "<rateRule> has no formula"),
    "rule for a constant": (rate(constant="true"), "'x' is declared constant"),
    "event on a constant": (sbml(constant="true", Events=event(ASSIGN)), "constant, but event 'e'"),
    "assigned twice": (sbml(Events=event(ASSIGN * 2)), "assigns 'x' twice"),
    "no trigger": (sbml(Events=event(ASSIGN, "")), "no trigger"),
    "start and rule": (
        sbml(InitialAssignments=START, Rules=holder("assignmentRule", 'variable="x"')),
        "both",
    ),
    "function twice": (sbml(FunctionDefinitions=function(ONE) + function(TWO)), "'f' is declared twice"),
    "argument twice": (sbml(FunctionDefinitions=function(ONE, "aa")), "two arguments"),
    "too few arguments": (rate(CALL, FunctionDefinitions=function(ONE, "ab")), "'f'"),
    "random draw": (rate(CALL, FunctionDefinitions=function(ONE, "a", RANDOM)), "random"),
    "dummy body": (rate(CALL, FunctionDefinitions=function("<notanumber/>")), "stand-in"),
    "compartment twice": (sbml(Compartments='<compartment id="c"/>' * 2), "'c' is declared twice"),
    "sized point": (reaction(home='spatialDimensions="0"'), "no dimensions"),
    "amount and concentration": (reaction('initialAmount="1" initialConcentration="1"'), "both"),
    "misspelt attribute": (reaction('initialAmout="1"'), "initialAmout"),
    "misspelt list": (sbml(after="<listOfRule/>"), "listOfRule"),
    "second list": (sbml(after=f"<listOfParameters>{LOCAL}</listOfParameters>"), "two <listOfParameters>"),
    "yes for true": (reaction('boundaryCondition="yes"'), "boundaryCondition"),
    "constant reactant": (reaction('constant="true"'), "changes 'A'"),
    "comma in stoichiometry": (reaction(reference='stoichiometry="1,5"/>'), "stoichiometry"),
    "stoichiometry twice": (
        reaction(reference=f'stoichiometry="3">{holder("stoichiometryMath", "")}</speciesReference>'),
        "stoichiometry",
    ),
    "local twice": (reaction(local=f"<listOfParameters>{LOCAL * 2}</listOfParameters>"), "two local"),
    "rule for a reaction": (reaction(Rules=holder("rateRule", 'variable="J"')), "'J' is a reaction"),
}


@pytest.mark.parametrize(("text", "cause"), INVALID.values(), ids=INVALID)
def test_a_fault_that_changes_the_meaning_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


BROKEN = '<d:listOfLayouts><d:layout id="x"><d:what d:x="1,5">µ</d:what><p/></d:layout>\n</d:listOfLayouts>'
HARMLESS = {
    "layout in level 2": (CASES / "layout-in-level-2.xml").read_text(),
    "render": (CASES / "render.xml").read_text(),
    **{
        f"{name} in level {level}": rate(level=level, root=root, after=after)
        for level in (2, 3)
        for name, root, after in [
            ("broken drawing", f"xmlns:d='{LAYOUT}'", BROKEN),
            ("required drawing", f'xmlns:d="{LAYOUT}" d:required="true"', "<d:listOfLayouts/>"),
            ("future drawing", f'xmlns:d="{LAYOUT[:-1]}9" d:required="maybe"', BROKEN),
            ("drawing in its own space", "", f'<listOfLayouts xmlns="{LAYOUT}"><layout/></listOfLayouts>'),
            ("empty list", "", "<listOfEvents/>"),
        ]
    },
    "unused stand-in": rate(FunctionDefinitions=function("<notanumber/>")),
    "remark in a formula": rate(f"<semantics>{ONE}<annotation>1,0</annotation></semantics>"),
    "numbers of each type": rate(
        '<apply><times/><cn type="e-notation"> .5 <sep/> +1 </cn><cn type="rational">1<sep/>5</cn></apply>'
    ),
}


@pytest.mark.parametrize("text", HARMLESS.values(), ids=HARMLESS)
def test_what_changes_no_value_is_passed_over(load, curve, text):
    assert curve(load(text), "x", [1]) == pytest.approx([1])


@pytest.mark.parametrize(
    ("parts", "value"), [("1.1<sep/>2", 110.0), ("8.2<sep/>-3", 8.2e-3), ("1e-40<sep/>3", 1e-37)]
)
def test_a_number_in_two_parts_is_read_to_the_last_bit(load, parts, value):
    assert load(rate(f'<cn type="e-notation">{parts}</cn>')).rates["x"].value == value


def test_lines_keep_their_numbers_after_a_drawing(load):
    with pytest.raises(InputError, match="line 3"):
        load(
            sbml(
                root=f'xmlns:d\n="{LAYOUT}"',
                after=BROKEN + '<listOfRules><rateRule varable="x"/></listOfRules>',
            )
        )


@pytest.mark.parametrize("name", ["render", "broken drawing in level 3", "required drawing in level 3"])
def test_a_submodel_may_have_drawings(write, curve, name):
    write(HARMLESS[name], "inner.xml")
    root = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
    part = '<comp:listOfSubmodels><comp:submodel comp:id="s" comp:modelRef="o"/></comp:listOfSubmodels>'
    outer = sbml(3, root, part).replace(
        "</sbml>",
        '<comp:listOfExternalModelDefinitions><comp:externalModelDefinition comp:id="o" '
        'comp:source="inner.xml"/></comp:listOfExternalModelDefinitions></sbml>',
    )
    assert curve(load_model(write(outer, "outer.xml")), "s__x", [1]) == pytest.approx([1])
