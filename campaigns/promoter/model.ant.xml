<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="promoter" id="promoter">
    <listOfParameters>
      <parameter id="activator" constant="false"/>
      <parameter id="gal80" value="1" constant="true"/>
      <parameter id="r_gal80" value="10" constant="true"/>
      <parameter id="released" value="0" constant="false"/>
      <parameter id="k_on" value="0.1" constant="true"/>
      <parameter id="inducer" value="0" constant="true"/>
      <parameter id="k_off" value="0.1" constant="true"/>
      <parameter id="mRNA" value="0" constant="false"/>
      <parameter id="v_max" value="1" constant="true"/>
      <parameter id="mig1" value="1" constant="true"/>
      <parameter id="r_mig1" value="1" constant="true"/>
      <parameter id="d_mRNA" value="0.1" constant="true"/>
      <parameter id="GFP" value="0" constant="false"/>
      <parameter id="k_translate" value="0.1" constant="true"/>
      <parameter id="d_GFP" value="0.01" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="activator">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <cn type="integer"> 1 </cn>
            <apply>
              <plus/>
              <cn type="integer"> 1 </cn>
              <apply>
                <times/>
                <ci> gal80 </ci>
                <ci> r_gal80 </ci>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> released </ci>
                </apply>
              </apply>
            </apply>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="released">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> k_on </ci>
              <ci> inducer </ci>
              <apply>
                <minus/>
                <cn type="integer"> 1 </cn>
                <ci> released </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> k_off </ci>
              <ci> released </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> v_max </ci>
                <ci> activator </ci>
              </apply>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <apply>
                  <times/>
                  <ci> mig1 </ci>
                  <ci> r_mig1 </ci>
                </apply>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> d_mRNA </ci>
              <ci> mRNA </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="GFP">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> k_translate </ci>
              <ci> mRNA </ci>
            </apply>
            <apply>
              <times/>
              <ci> d_GFP </ci>
              <ci> GFP </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 7e3ad8fc382c190cb518e22d92f14ef070f5f5dfe9dd655aade37fc004d39b37 -->
