# The 19 reversible H2/O2 reactions of Yetter, Dryer and Rabitz (1991), in the order of Vohra et al.
# Rates and thermodynamic data are the figures of Sandia's TChem distribution (BSD-2-Clause).
# Cantera's own thermodynamic data would shorten the ignition delay by 16 to 21%.
units: {length: cm, quantity: mol, activation-energy: cal/mol}
phases:
- name: gas
  thermo: ideal-gas
  elements: [H, O, N]
  species: [H2, O2, O, OH, H2O, H, HO2, H2O2, N2]
  kinetics: gas
species:
- name: H
  composition: {'H': 1.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [2.5, 0.0, 0.0, 0.0, 0.0, 25471.62, -0.4601176]
    - [2.5, 0.0, 0.0, 0.0, 0.0, 25471.62, -0.4601176]
- name: H2
  composition: {'H': 2.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.298124, 0.0008249441, -8.143015e-07, -9.475434e-11, 4.134872e-13, -1012.5209, -3.294094]
    - [2.991423, 0.0007000644, -5.633828e-08, -9.231578e-12, 1.5827519e-15, -835.034, -1.3551101]
- name: H2O
  composition: {'H': 2.0, 'O': 1.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.386842, 0.003474982, -6.354696e-06, 6.968581e-09, -2.506588e-12, -30208.11, 2.590232]
    - [2.672145, 0.003056293, -8.73026e-07, 1.2009964e-10, -6.391618e-15, -29899.21, 6.862817]
- name: H2O2
  composition: {'H': 2.0, 'O': 2.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.388753, 0.006569226, -1.4850125e-07, -4.625805e-09, 2.471514e-12, -17663.14, 6.785363]
    - [4.573167, 0.004336136, -1.4746888e-06, 2.348903e-10, -1.4316536e-14, -18006.96, 0.5011369]
- name: HO2
  composition: {'H': 1.0, 'O': 2.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [2.979963, 0.004996697, -3.790997e-06, 2.354192e-09, -8.089024e-13, 176.2273, 9.222724]
    - [4.072191, 0.002131296, -5.308145e-07, 6.112269e-11, -2.841164e-15, -157.9727, 3.476029]
- name: N2
  composition: {'N': 2.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.298677, 0.0014082404, -3.963222e-06, 5.641515e-09, -2.444854e-12, -1020.8999, 3.950372]
    - [2.92664, 0.0014879768, -5.68476e-07, 1.0097038e-10, -6.753351e-15, -922.7977, 5.980528]
- name: OH
  composition: {'H': 1.0, 'O': 1.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.637266, 0.000185091, -1.6761646e-06, 2.387202e-09, -8.431442e-13, 3606.781, 1.3588605]
    - [2.88273, 0.0010139743, -2.276877e-07, 2.174683e-11, -5.126305e-16, 3886.888, 5.595712]
- name: O
  composition: {'O': 1.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [2.946428, -0.0016381665, 2.421031e-06, -1.6028431e-09, 3.890696e-13, 29147.64, 2.963995]
    - [2.542059, -2.755061e-05, -3.102803e-09, 4.551067e-12, -4.368051e-16, 29230.8, 4.920308]
- name: O2
  composition: {'O': 2.0}
  thermo:
    model: NASA7
    temperature-ranges: [300.0, 1000.0, 5000.0]
    data:
    - [3.212936, 0.0011274864, -5.75615e-07, 1.3138773e-09, -8.768554e-13, -1005.249, 6.034737]
    - [3.697578, 0.0006135197, -1.258842e-07, 1.775281e-11, -1.1364354e-15, -1233.9301, 3.189165]
reactions:
- equation: H + O2 <=> O + OH
  rate-constant: {A: 1.915000e+14, b: 0, Ea: 16440}
- equation: O + H2 <=> H + OH
  rate-constant: {A: 5.080000e+04, b: 2.67, Ea: 6290}
- equation: H2 + OH <=> H2O + H
  rate-constant: {A: 2.160000e+08, b: 1.51, Ea: 3430}
- equation: OH + OH <=> O + H2O
  rate-constant: {A: 1.230000e+04, b: 2.62, Ea: -1880}
- equation: H2 + M <=> H + H + M
  rate-constant: {A: 4.577000e+19, b: -1.4, Ea: 104400}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 12.0}
- equation: O + O + M <=> O2 + M
  rate-constant: {A: 6.165000e+15, b: -0.5, Ea: 0}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 12.0}
- equation: O + H + M <=> OH + M
  rate-constant: {A: 4.714000e+18, b: -1, Ea: 0}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 12.0}
- equation: H + OH + M <=> H2O + M
  rate-constant: {A: 2.240000e+22, b: -2, Ea: 0}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 6.3}
- equation: H + O2 + M <=> HO2 + M
  rate-constant: {A: 6.170000e+19, b: -1.42, Ea: 0}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 12.0}
- equation: HO2 + H <=> H2 + O2
  rate-constant: {A: 6.630000e+13, b: 0, Ea: 2130}
- equation: HO2 + H <=> OH + OH
  rate-constant: {A: 1.690000e+14, b: 0, Ea: 874}
- equation: HO2 + O <=> O2 + OH
  rate-constant: {A: 1.810000e+13, b: 0, Ea: -400}
- equation: HO2 + OH <=> H2O + O2
  rate-constant: {A: 1.450000e+16, b: -1, Ea: 0}
- equation: HO2 + HO2 <=> H2O2 + O2
  rate-constant: {A: 3.020000e+12, b: 0, Ea: 1390}
- equation: H2O2 + M <=> OH + OH + M
  rate-constant: {A: 1.202000e+17, b: 0, Ea: 45500}
  type: three-body
  efficiencies: {'H2': 2.5, 'H2O': 12.0}
- equation: H2O2 + H <=> H2O + OH
  rate-constant: {A: 1.000000e+13, b: 0, Ea: 3590}
- equation: H2O2 + H <=> HO2 + H2
  rate-constant: {A: 4.820000e+13, b: 0, Ea: 7950}
- equation: H2O2 + O <=> OH + HO2
  rate-constant: {A: 9.550000e+06, b: 2, Ea: 3970}
- equation: H2O2 + OH <=> HO2 + H2O
  rate-constant: {A: 7.000000e+12, b: 0, Ea: 1430}
