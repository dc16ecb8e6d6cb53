<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="reactor" id="reactor">
    <listOfParameters>
      <parameter id="k1" constant="false"/>
      <parameter id="A1" value="85" constant="true"/>
      <parameter id="E1" value="8" constant="true"/>
      <parameter id="T" value="500" constant="true"/>
      <parameter id="k2" constant="false"/>
      <parameter id="A2" value="370" constant="true"/>
      <parameter id="E2" value="15" constant="true"/>
      <parameter id="CA" value="1" constant="false"/>
      <parameter id="CB" value="0" constant="false"/>
      <parameter id="CC" value="0" constant="false"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="k1">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <ci> A1 </ci>
            <apply>
              <exp/>
              <apply>
                <divide/>
                <apply>
                  <times/>
                  <cn type="integer"> -1000 </cn>
                  <ci> E1 </ci>
                </apply>
                <apply>
                  <times/>
                  <cn> 8.314 </cn>
                  <ci> T </ci>
                </apply>
              </apply>
            </apply>
          </apply>
        </math>
      </assignmentRule>
      <assignmentRule variable="k2">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <ci> A2 </ci>
            <apply>
              <exp/>
              <apply>
                <divide/>
                <apply>
                  <times/>
                  <cn type="integer"> -1000 </cn>
                  <ci> E2 </ci>
                </apply>
                <apply>
                  <times/>
                  <cn> 8.314 </cn>
                  <ci> T </ci>
                </apply>
              </apply>
            </apply>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="CA">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <apply>
              <minus/>
              <ci> k1 </ci>
            </apply>
            <ci> CA </ci>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="CB">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> k1 </ci>
              <ci> CA </ci>
            </apply>
            <apply>
              <times/>
              <ci> k2 </ci>
              <ci> CB </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="CC">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <ci> k2 </ci>
            <ci> CB </ci>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 24a31521e2d9e2499c64efe9e98a11a6880e815c0616d3edf693eed4d978ac06 -->
