<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="pharmacokinetics" id="pharmacokinetics">
    <listOfParameters>
      <parameter id="plasma" constant="false"/>
      <parameter id="central" value="0" constant="false"/>
      <parameter id="V1" value="30" constant="true"/>
      <parameter id="gut" value="0" constant="false"/>
      <parameter id="ka" value="1" constant="true"/>
      <parameter id="CL" value="5" constant="true"/>
      <parameter id="Q" value="5" constant="true"/>
      <parameter id="tissue" value="0" constant="false"/>
      <parameter id="V2" value="60" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="plasma">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <ci> central </ci>
            <ci> V1 </ci>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="central">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <minus/>
              <apply>
                <times/>
                <ci> ka </ci>
                <ci> gut </ci>
              </apply>
              <apply>
                <times/>
                <ci> CL </ci>
                <ci> plasma </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> Q </ci>
              <apply>
                <minus/>
                <ci> plasma </ci>
                <apply>
                  <divide/>
                  <ci> tissue </ci>
                  <ci> V2 </ci>
                </apply>
              </apply>
            </apply>
          </apply>
        </math>
      </rateRule>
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
      <rateRule variable="tissue">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <ci> Q </ci>
            <apply>
              <minus/>
              <ci> plasma </ci>
              <apply>
                <divide/>
                <ci> tissue </ci>
                <ci> V2 </ci>
              </apply>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 4c95ec45ddcb3250c13bb57afa5423e0c6ca8f7d67318f9e9ac71dd048bb0259 -->
