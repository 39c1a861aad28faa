#include "tools/accuracy/bounds.hpp"

#include <array>

namespace eltjit::accuracy {
namespace {

constexpr std::array table{
    Bound{Op::neg, 0},
    Bound{Op::abs, 0},
    Bound{Op::floor, 0},
    Bound{Op::round, 0},
    Bound{Op::relu, 0},
    Bound{Op::sqrt, 0},
    Bound{Op::rsqrt, 1.5},
    Bound{Op::exp, 2},
    Bound{Op::log, 1.2},
    Bound{Op::erf, 2},
    Bound{Op::tanh, 1.2},
    Bound{Op::tanh, 3, -infinity, infinity, Accuracy::fast},
    Bound{Op::sigmoid, 2.5},
    Bound{Op::silu, 2.5},
    Bound{Op::softplus, 3.5},
    Bound{Op::hardsigmoid, 1.5},
    Bound{Op::hardswish, 3},
    Bound{Op::gelu, 5, -1, infinity},
    Bound{Op::gelu, 32, -3, -1},
    Bound{Op::gelu, 700, -infinity, -3},
    Bound{Op::gelu, 1e-8, -infinity, -3, Accuracy::accurate, Unit::absolute},
    Bound{Op::gelu, 64, -1, infinity, Accuracy::fast},
    Bound{Op::gelu, 1e-6, -infinity, -1, Accuracy::fast, Unit::absolute},
    Bound{Op::gelu_tanh, 4, -1, infinity},
    Bound{Op::gelu_tanh, 12, -3, -1},
    Bound{Op::gelu_tanh, 160, -infinity, -3},
    Bound{Op::gelu_tanh, 1e-8, -infinity, -3, Accuracy::accurate, Unit::absolute},
};

}  // namespace

std::span<const Bound> bounds() { return table; }

}  // namespace eltjit::accuracy
