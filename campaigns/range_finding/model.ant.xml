<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="__main" id="__main">
    <listOfParameters>
      <parameter id="R" value="0" constant="false"/>
      <parameter id="L" value="1" constant="true"/>
      <parameter id="K" value="1" constant="true"/>
      <parameter id="n" value="4" constant="true"/>
      <parameter id="top" value="1" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="R">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <apply>
                <power/>
                <apply>
                  <divide/>
                  <ci> L </ci>
                  <ci> K </ci>
                </apply>
                <ci> n </ci>
              </apply>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <apply>
                  <power/>
                  <apply>
                    <divide/>
                    <ci> L </ci>
                    <ci> K </ci>
                  </apply>
                  <ci> n </ci>
                </apply>
              </apply>
            </apply>
            <ci> R </ci>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 23bd5e61b66ad497813c53c5f399b232f31b1e39ba8eca073446a66c44fa9085 -->
