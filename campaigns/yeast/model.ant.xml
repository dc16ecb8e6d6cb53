<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="yeast" id="yeast">
    <listOfParameters>
      <parameter id="growth" constant="false"/>
      <parameter id="mu_max" value="0.3" constant="true"/>
      <parameter id="substrate" value="0.1" constant="false"/>
      <parameter id="K" value="0.2" constant="true"/>
      <parameter id="biomass" value="5" constant="false"/>
      <parameter id="dilution" value="0.1" constant="true"/>
      <parameter id="death" value="0.05" constant="true"/>
      <parameter id="yield" value="0.5" constant="true"/>
      <parameter id="feed" value="20" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="growth">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <apply>
              <times/>
              <ci> mu_max </ci>
              <ci> substrate </ci>
            </apply>
            <apply>
              <plus/>
              <apply>
                <times/>
                <ci> K </ci>
                <ci> biomass </ci>
              </apply>
              <ci> substrate </ci>
            </apply>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="substrate">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <plus/>
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <minus/>
                  <ci> growth </ci>
                </apply>
                <ci> biomass </ci>
              </apply>
              <ci> yield </ci>
            </apply>
            <apply>
              <times/>
              <ci> dilution </ci>
              <apply>
                <minus/>
                <ci> feed </ci>
                <ci> substrate </ci>
              </apply>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="biomass">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <apply>
              <minus/>
              <apply>
                <minus/>
                <ci> growth </ci>
                <ci> dilution </ci>
              </apply>
              <ci> death </ci>
            </apply>
            <ci> biomass </ci>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 e09a1c6015483b39a6c813461a1059aca9e5d0f3cd385f6892c57645a6fe448e -->
