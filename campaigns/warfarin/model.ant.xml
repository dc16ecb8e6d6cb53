<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="warfarin" id="warfarin">
    <listOfParameters>
      <parameter id="gut" value="0" constant="false"/>
      <parameter id="ka" value="1" constant="true"/>
      <parameter id="central" value="0" constant="false"/>
      <parameter id="CL" value="0.15" constant="true"/>
      <parameter id="V" value="8" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="gut">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <apply>
              <minus/>
              <ci> ka </ci>
            </apply>
            <ci> gut </ci>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="central">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ka </ci>
              <ci> gut </ci>
            </apply>
            <apply>
              <times/>
              <apply>
                <divide/>
                <ci> CL </ci>
                <ci> V </ci>
              </apply>
              <ci> central </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 8e6e917811a20a90d5f757a18db33cf45a249182c33607b2a752266b7e04fbac -->
