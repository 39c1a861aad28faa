// Written by scripts/fit_coefficients.py. Each polynomial starts at its constant term.
#pragma once

#include <array>

namespace eltjit::jit::coefficients {

// clang-format off
inline constexpr float gelu_slope = -1.1511041e+00F;

// e^r = 1 + r P(r) for |r| <= ln(2) / 2.
inline constexpr std::array exp{
    9.9999946e-01F,
    4.9999145e-01F,
    1.6668174e-01F,
    4.1898537e-02F,
    8.262642e-03F,
};

// e^r = 1 + r P(r) for |r| <= ln(2) / 2.
inline constexpr std::array sigmoid{
    1.0e+00F,
    4.9999994e-01F,
    1.6666521e-01F,
    4.1668262e-02F,
    8.368669e-03F,
    1.3820888e-03F,
};

// 2^r = 1 + r P(r) for |r| <= 1 / 2.
inline constexpr std::array exp2{
    6.93147e-01F,
    2.4022247e-01F,
    5.5507112e-02F,
    9.671294e-03F,
    1.3269407e-03F,
};

// 2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 0.1716.
inline constexpr std::array log{
    6.6666776e-01F,
    3.9977583e-01F,
    2.987083e-01F,
};

// 2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 0.3334.
inline constexpr std::array softplus{
    6.666642e-01F,
    4.0021446e-01F,
    2.800278e-01F,
    2.800836e-01F,
};

// tanh(x) = x - x^3 / P(x^2) for |x| <= 1.
inline constexpr std::array tanh_inner{
    3.0000005e+00F,
    1.1999943e+00F,
    -5.694629e-03F,
    2.279096e-04F,
};

// e^(2 r) = 1 + r P(r) for |r| <= ln(2) / 4, weighted for x = r + 2 ln(2).
inline constexpr std::array tanh_outer{
    1.9999999e+00F,
    1.9999661e+00F,
    1.3333635e+00F,
    6.7036045e-01F,
    2.6637098e-01F,
};

// tanh(r) = r + r^3 P(r^2) for |r| <= ln(2) / 4.
inline constexpr std::array tanh_fast{
    -3.333127e-01F,
    1.3110477e-01F,
};

// erf(x) = x - x P(x^2) for |x| <= 1.
inline constexpr std::array erf_inner{
    -1.2837912e-01F,
    3.7612322e-01F,
    -1.12801455e-01F,
    2.6710276e-02F,
    -4.916276e-03F,
    5.6259235e-04F,
};

// erf(1 + d) = 1 - (P(d) / Q(d))^2 for 0 <= d <= 3.
inline constexpr std::array erf_outer{
    1.868084e+01F,
    -2.3279083e+01F,
    1.12294035e+01F,
    -2.4835532e+00F,
    2.1219769e-01F,
};
inline constexpr std::array erf_outer_denominator{
    4.7101326e+01F,
    3.4541166e+00F,
    1.1726029e+01F,
    4.6392763e-01F,
    1.0e+00F,
};

// erfc(a / sqrt(2)) = 2^(a (gelu_slope + a P(a) / Q(a))) for 0 <= a <= 14.5.
inline constexpr std::array gelu{
    -3.9872894e+01F,
    -2.6274279e+01F,
    -7.124798e+00F,
    -7.208617e-01F,
};
inline constexpr std::array gelu_denominator{
    8.68247e+01F,
    4.7312054e+01F,
    1.1404429e+01F,
    1.0e+00F,
};

// erfc(a / sqrt(2)) / 2 = 1 / P(a)^16 for 0 <= a <= 6.
inline constexpr std::array gelu_fast{
    1.0442739e+00F,
    5.20727e-02F,
    2.2091547e-02F,
    3.3928682e-03F,
    6.5905064e-05F,
    4.0956485e-05F,
    7.0182555e-06F,
};
// clang-format on

}  // namespace eltjit::jit::coefficients
