<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="dream7" id="dream7">
    <listOfFunctionDefinitions>
      <functionDefinition id="act">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <lambda>
            <bvar>
              <ci> p </ci>
            </bvar>
            <bvar>
              <ci> Kd </ci>
            </bvar>
            <bvar>
              <ci> h </ci>
            </bvar>
            <apply>
              <divide/>
              <apply>
                <power/>
                <apply>
                  <divide/>
                  <ci> p </ci>
                  <ci> Kd </ci>
                </apply>
                <ci> h </ci>
              </apply>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <apply>
                  <power/>
                  <apply>
                    <divide/>
                    <ci> p </ci>
                    <ci> Kd </ci>
                  </apply>
                  <ci> h </ci>
                </apply>
              </apply>
            </apply>
          </lambda>
        </math>
      </functionDefinition>
      <functionDefinition id="rep">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <lambda>
            <bvar>
              <ci> p </ci>
            </bvar>
            <bvar>
              <ci> Kd </ci>
            </bvar>
            <bvar>
              <ci> h </ci>
            </bvar>
            <apply>
              <divide/>
              <cn type="integer"> 1 </cn>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <apply>
                  <power/>
                  <apply>
                    <divide/>
                    <ci> p </ci>
                    <ci> Kd </ci>
                  </apply>
                  <ci> h </ci>
                </apply>
              </apply>
            </apply>
          </lambda>
        </math>
      </functionDefinition>
    </listOfFunctionDefinitions>
    <listOfParameters>
      <parameter id="mRNA1" value="0" constant="false"/>
      <parameter id="gene1" value="1" constant="true"/>
      <parameter id="pro1" value="1" constant="true"/>
      <parameter id="p1" value="1" constant="false"/>
      <parameter id="r1_Kd" value="1" constant="true"/>
      <parameter id="r1_h" value="2" constant="true"/>
      <parameter id="p2" value="1" constant="false"/>
      <parameter id="r4_Kd" value="1" constant="true"/>
      <parameter id="r4_h" value="2" constant="true"/>
      <parameter id="p6" value="1" constant="false"/>
      <parameter id="r8_Kd" value="1" constant="true"/>
      <parameter id="r8_h" value="2" constant="true"/>
      <parameter id="decay1" value="1" constant="true"/>
      <parameter id="mRNA2" value="0" constant="false"/>
      <parameter id="gene2" value="1" constant="true"/>
      <parameter id="pro2" value="1" constant="true"/>
      <parameter id="r2_Kd" value="1" constant="true"/>
      <parameter id="r2_h" value="2" constant="true"/>
      <parameter id="p3" value="1" constant="false"/>
      <parameter id="r3_Kd" value="1" constant="true"/>
      <parameter id="r3_h" value="2" constant="true"/>
      <parameter id="decay2" value="1" constant="true"/>
      <parameter id="mRNA3" value="0" constant="false"/>
      <parameter id="gene3" value="1" constant="true"/>
      <parameter id="pro3" value="1" constant="true"/>
      <parameter id="p4" value="1" constant="false"/>
      <parameter id="r5_Kd" value="1" constant="true"/>
      <parameter id="r5_h" value="2" constant="true"/>
      <parameter id="p5" value="1" constant="false"/>
      <parameter id="r7_Kd" value="1" constant="true"/>
      <parameter id="r7_h" value="2" constant="true"/>
      <parameter id="decay3" value="1" constant="true"/>
      <parameter id="mRNA4" value="0" constant="false"/>
      <parameter id="gene4" value="1" constant="true"/>
      <parameter id="pro4" value="1" constant="true"/>
      <parameter id="p9" value="1" constant="false"/>
      <parameter id="r9_Kd" value="1" constant="true"/>
      <parameter id="r9_h" value="2" constant="true"/>
      <parameter id="decay4" value="1" constant="true"/>
      <parameter id="mRNA5" value="0" constant="false"/>
      <parameter id="gene5" value="1" constant="true"/>
      <parameter id="pro5" value="1" constant="true"/>
      <parameter id="p8" value="1" constant="false"/>
      <parameter id="r13_Kd" value="1" constant="true"/>
      <parameter id="r13_h" value="2" constant="true"/>
      <parameter id="decay5" value="1" constant="true"/>
      <parameter id="mRNA6" value="0" constant="false"/>
      <parameter id="gene6" value="1" constant="true"/>
      <parameter id="pro6" value="1" constant="true"/>
      <parameter id="decay6" value="1" constant="true"/>
      <parameter id="mRNA7" value="0" constant="false"/>
      <parameter id="gene7" value="1" constant="true"/>
      <parameter id="pro7" value="1" constant="true"/>
      <parameter id="r11_Kd" value="1" constant="true"/>
      <parameter id="r11_h" value="2" constant="true"/>
      <parameter id="decay7" value="1" constant="true"/>
      <parameter id="mRNA8" value="0" constant="false"/>
      <parameter id="gene8" value="1" constant="true"/>
      <parameter id="pro9" value="1" constant="true"/>
      <parameter id="r12_Kd" value="1" constant="true"/>
      <parameter id="r12_h" value="2" constant="true"/>
      <parameter id="p7" value="1" constant="false"/>
      <parameter id="r6_Kd" value="1" constant="true"/>
      <parameter id="r6_h" value="2" constant="true"/>
      <parameter id="decay8" value="1" constant="true"/>
      <parameter id="mRNA9" value="0" constant="false"/>
      <parameter id="gene9" value="1" constant="true"/>
      <parameter id="pro8" value="1" constant="true"/>
      <parameter id="r10_Kd" value="1" constant="true"/>
      <parameter id="r10_h" value="2" constant="true"/>
      <parameter id="decay9" value="1" constant="true"/>
      <parameter id="ribosome1" value="1" constant="true"/>
      <parameter id="rbs1" value="1" constant="true"/>
      <parameter id="p_degradation_rate" value="1" constant="true"/>
      <parameter id="ribosome2" value="1" constant="true"/>
      <parameter id="rbs2" value="1" constant="true"/>
      <parameter id="ribosome3" value="1" constant="true"/>
      <parameter id="rbs3" value="1" constant="true"/>
      <parameter id="ribosome4" value="1" constant="true"/>
      <parameter id="rbs4" value="1" constant="true"/>
      <parameter id="ribosome5" value="1" constant="true"/>
      <parameter id="rbs5" value="1" constant="true"/>
      <parameter id="ribosome6" value="1" constant="true"/>
      <parameter id="rbs6" value="1" constant="true"/>
      <parameter id="ribosome7" value="1" constant="true"/>
      <parameter id="rbs8" value="1" constant="true"/>
      <parameter id="ribosome8" value="1" constant="true"/>
      <parameter id="rbs7" value="1" constant="true"/>
      <parameter id="ribosome9" value="1" constant="true"/>
      <parameter id="rbs9" value="1" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="mRNA1">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene1 </ci>
              <ci> pro1 </ci>
              <apply>
                <ci> act </ci>
                <ci> p1 </ci>
                <ci> r1_Kd </ci>
                <ci> r1_h </ci>
              </apply>
              <apply>
                <ci> rep </ci>
                <ci> p2 </ci>
                <ci> r4_Kd </ci>
                <ci> r4_h </ci>
              </apply>
              <apply>
                <ci> rep </ci>
                <ci> p6 </ci>
                <ci> r8_Kd </ci>
                <ci> r8_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay1 </ci>
              <ci> mRNA1 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p1">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome1 </ci>
              <ci> rbs1 </ci>
              <ci> mRNA1 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p1 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p2">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome2 </ci>
              <ci> rbs2 </ci>
              <ci> mRNA2 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p2 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p6">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome6 </ci>
              <ci> rbs6 </ci>
              <ci> mRNA6 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p6 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA2">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene2 </ci>
              <ci> pro2 </ci>
              <apply>
                <ci> act </ci>
                <ci> p1 </ci>
                <ci> r2_Kd </ci>
                <ci> r2_h </ci>
              </apply>
              <apply>
                <ci> rep </ci>
                <ci> p3 </ci>
                <ci> r3_Kd </ci>
                <ci> r3_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay2 </ci>
              <ci> mRNA2 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p3">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome3 </ci>
              <ci> rbs3 </ci>
              <ci> mRNA3 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p3 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA3">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene3 </ci>
              <ci> pro3 </ci>
              <apply>
                <ci> act </ci>
                <ci> p4 </ci>
                <ci> r5_Kd </ci>
                <ci> r5_h </ci>
              </apply>
              <apply>
                <ci> rep </ci>
                <ci> p5 </ci>
                <ci> r7_Kd </ci>
                <ci> r7_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay3 </ci>
              <ci> mRNA3 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p4">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome4 </ci>
              <ci> rbs4 </ci>
              <ci> mRNA4 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p4 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p5">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome5 </ci>
              <ci> rbs5 </ci>
              <ci> mRNA5 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p5 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA4">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene4 </ci>
              <ci> pro4 </ci>
              <apply>
                <ci> act </ci>
                <ci> p9 </ci>
                <ci> r9_Kd </ci>
                <ci> r9_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay4 </ci>
              <ci> mRNA4 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p9">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome9 </ci>
              <ci> rbs9 </ci>
              <ci> mRNA9 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p9 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA5">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene5 </ci>
              <ci> pro5 </ci>
              <apply>
                <ci> act </ci>
                <ci> p8 </ci>
                <ci> r13_Kd </ci>
                <ci> r13_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay5 </ci>
              <ci> mRNA5 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p8">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome8 </ci>
              <ci> rbs7 </ci>
              <ci> mRNA8 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p8 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA6">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene6 </ci>
              <ci> pro6 </ci>
            </apply>
            <apply>
              <times/>
              <ci> decay6 </ci>
              <ci> mRNA6 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA7">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene7 </ci>
              <ci> pro7 </ci>
              <apply>
                <ci> act </ci>
                <ci> p6 </ci>
                <ci> r11_Kd </ci>
                <ci> r11_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay7 </ci>
              <ci> mRNA7 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA8">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene8 </ci>
              <ci> pro9 </ci>
              <apply>
                <ci> act </ci>
                <ci> p6 </ci>
                <ci> r12_Kd </ci>
                <ci> r12_h </ci>
              </apply>
              <apply>
                <ci> rep </ci>
                <ci> p7 </ci>
                <ci> r6_Kd </ci>
                <ci> r6_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay8 </ci>
              <ci> mRNA8 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="p7">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ribosome7 </ci>
              <ci> rbs8 </ci>
              <ci> mRNA7 </ci>
            </apply>
            <apply>
              <times/>
              <ci> p_degradation_rate </ci>
              <ci> p7 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="mRNA9">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> gene9 </ci>
              <ci> pro8 </ci>
              <apply>
                <ci> rep </ci>
                <ci> p9 </ci>
                <ci> r10_Kd </ci>
                <ci> r10_h </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> decay9 </ci>
              <ci> mRNA9 </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
<!-- Translated from the Antimony text with the SHA-256 be110824c2d56cf37b233bb90e0c990f67116eac573f276ef3226431613112d9 -->
