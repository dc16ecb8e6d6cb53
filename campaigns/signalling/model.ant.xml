<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="signalling" id="signalling">
    <listOfCompartments>
      <compartment sboTerm="SBO:0000410" id="default_compartment" spatialDimensions="3" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="R" compartment="default_compartment" initialConcentration="1" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="pR" compartment="default_compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="STAT" compartment="default_compartment" initialConcentration="1" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="pSTAT" compartment="default_compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="SOCS" compartment="default_compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="dimer" compartment="default_compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="nuclear" compartment="default_compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="Epo" constant="false"/>
      <parameter id="dose" value="1" constant="true"/>
      <parameter id="k_clear" value="0.005" constant="true"/>
      <parameter id="k_off" value="600" constant="true"/>
      <parameter id="Kd" value="1" constant="true"/>
      <parameter id="k_int" value="0.1" constant="true"/>
      <parameter id="k_phos" value="0.1" constant="true"/>
      <parameter id="k_dim" value="5000" constant="true"/>
      <parameter id="k_imp" value="0.1" constant="true"/>
      <parameter id="k_exp" value="0.1" constant="true"/>
      <parameter id="k_socs" value="0.1" constant="true"/>
      <parameter id="d_socs" value="0.03" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="Epo">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <ci> dose </ci>
            <apply>
              <exp/>
              <apply>
                <times/>
                <apply>
                  <minus/>
                  <ci> k_clear </ci>
                </apply>
                <csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time"> time </csymbol>
              </apply>
            </apply>
          </apply>
        </math>
      </assignmentRule>
    </listOfRules>
    <listOfReactions>
      <reaction id="bind" reversible="true">
        <listOfReactants>
          <speciesReference species="R" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="pR" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_off </ci>
              <apply>
                <minus/>
                <apply>
                  <times/>
                  <apply>
                    <divide/>
                    <ci> Epo </ci>
                    <ci> Kd </ci>
                  </apply>
                  <ci> R </ci>
                </apply>
                <ci> pR </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="internalise" reversible="true">
        <listOfReactants>
          <speciesReference species="pR" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_int </ci>
              <ci> pR </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="phosphorylate" reversible="true">
        <listOfReactants>
          <speciesReference species="STAT" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="pSTAT" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="pR"/>
          <modifierSpeciesReference species="SOCS"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> k_phos </ci>
                <ci> pR </ci>
                <ci> STAT </ci>
              </apply>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <ci> SOCS </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="dimerise" reversible="true">
        <listOfReactants>
          <speciesReference species="pSTAT" stoichiometry="2" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="dimer" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_dim </ci>
              <apply>
                <power/>
                <ci> pSTAT </ci>
                <cn type="integer"> 2 </cn>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="enter" reversible="true">
        <listOfReactants>
          <speciesReference species="dimer" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="nuclear" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_imp </ci>
              <ci> dimer </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="leave" reversible="true">
        <listOfReactants>
          <speciesReference species="nuclear" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="STAT" stoichiometry="2" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_exp </ci>
              <ci> nuclear </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="induce" reversible="true">
        <listOfProducts>
          <speciesReference species="SOCS" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="nuclear"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_socs </ci>
              <ci> nuclear </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="degrade" reversible="true">
        <listOfReactants>
          <speciesReference species="SOCS" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> d_socs </ci>
              <ci> SOCS </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 e156a68ba970981da680d3c25484122f624fdd80509bac6f2ca42cf020b4c884 -->
