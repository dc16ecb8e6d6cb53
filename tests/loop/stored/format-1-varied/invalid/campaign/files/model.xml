<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="m">
<listOfParameters><parameter id="x" constant="false"/><parameter id="k" value="1" constant="true"/></listOfParameters>
<listOfInitialAssignments>
<initialAssignment symbol="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>1</cn></math></initialAssignment>
<initialAssignment symbol="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>2</cn></math></initialAssignment>
</listOfInitialAssignments>
<listOfRules><rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>-1</cn><ci>k</ci><ci>x</ci></apply></math></rateRule></listOfRules>
</model></sbml>
