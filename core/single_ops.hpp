// The programs behind `unary`, `binary` and their kin.
#pragma once

#include <eltjit/program.hpp>

#include <optional>

namespace eltjit::core {

Program unary_program(Op op, const Desc& x, const Desc& z);
Program binary_program(Op op, const Desc& x, const Desc& y, const Desc& z);
Program copy_program(const Desc& x, const Desc& z);
Program fill_program(const Desc& z);
Program unary_backward_program(Op op, const Desc& x, const Desc& dz, const Desc& dx);
Program binary_backward_program(Op op, const Desc& x, const Desc& y, const Desc& dz,
                                const std::optional<Desc>& dx, const std::optional<Desc>& dy);

}  // namespace eltjit::core
