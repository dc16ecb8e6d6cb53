<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="dose_response" id="dose_response">
    <listOfParameters>
      <parameter id="drive" constant="false"/>
      <parameter id="bound" value="0" constant="false"/>
      <parameter id="hill" value="2" constant="true"/>
      <parameter id="half" value="0.3" constant="true"/>
      <parameter id="L" value="0" constant="true"/>
      <parameter id="Kd" value="10" constant="true"/>
      <parameter id="reporter" constant="false"/>
      <parameter id="basal" value="5" constant="true"/>
      <parameter id="top" value="100" constant="true"/>
    </listOfParameters>
    <listOfInitialAssignments>
      <initialAssignment symbol="reporter">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <ci> basal </ci>
        </math>
      </initialAssignment>
    </listOfInitialAssignments>
    <listOfRules>
      <assignmentRule variable="drive">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <apply>
              <power/>
              <ci> bound </ci>
              <ci> hill </ci>
            </apply>
            <apply>
              <plus/>
              <apply>
                <power/>
                <ci> half </ci>
                <ci> hill </ci>
              </apply>
              <apply>
                <power/>
                <ci> bound </ci>
                <ci> hill </ci>
              </apply>
            </apply>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="bound">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <cn> 0.01 </cn>
            <apply>
              <minus/>
              <apply>
                <times/>
                <ci> L </ci>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> bound </ci>
                </apply>
              </apply>
              <apply>
                <times/>
                <ci> Kd </ci>
                <ci> bound </ci>
              </apply>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="reporter">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <cn> 0.05 </cn>
            <apply>
              <minus/>
              <apply>
                <plus/>
                <ci> basal </ci>
                <apply>
                  <times/>
                  <ci> top </ci>
                  <ci> drive </ci>
                </apply>
              </apply>
              <ci> reporter </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 f696b24d000dfe002c936b96f5ba3f0107d133c31e3bfcb04a184283e8db1399 -->
