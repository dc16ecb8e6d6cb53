<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="cep" id="cep">
    <listOfParameters>
      <parameter id="C" value="0" constant="false"/>
      <parameter id="l_PC" value="0.1" constant="true"/>
      <parameter id="P" value="0" constant="false"/>
      <parameter id="l_CE" value="0.1" constant="true"/>
      <parameter id="E" value="100" constant="false"/>
      <parameter id="l_EP" value="0.1" constant="true"/>
      <parameter id="l_PE" value="0.1" constant="true"/>
      <parameter id="l_EE" value="0.1" constant="true"/>
      <parameter id="l_PP" value="0.1" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="C">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> l_PC </ci>
              <ci> P </ci>
            </apply>
            <apply>
              <times/>
              <ci> l_CE </ci>
              <ci> C </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="P">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <plus/>
            <apply>
              <minus/>
              <apply>
                <times/>
                <apply>
                  <minus/>
                  <ci> l_PC </ci>
                </apply>
                <ci> P </ci>
              </apply>
              <apply>
                <times/>
                <ci> l_PE </ci>
                <ci> P </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> l_EP </ci>
              <ci> E </ci>
            </apply>
            <apply>
              <times/>
              <ci> l_PP </ci>
              <ci> P </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="E">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <plus/>
            <apply>
              <times/>
              <apply>
                <minus/>
                <ci> l_EP </ci>
              </apply>
              <ci> E </ci>
            </apply>
            <apply>
              <times/>
              <ci> l_PE </ci>
              <ci> P </ci>
            </apply>
            <apply>
              <times/>
              <ci> l_EE </ci>
              <ci> E </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 8cec4b48be989279edde6a875d4a66ef537653678ff717d628039221da4fe04f -->
