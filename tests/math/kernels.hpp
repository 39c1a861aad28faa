// What the tests of the operators share.
#pragma once

#include <eltjit/eltjit.hpp>

#include <functional>
#include <vector>

namespace eltjit::test {

using Expression = std::function<Value(const Value& x, const Value& y)>;

// The results of `expression` on pairs of `x` and `y`. Fails the test unless `options.backend` ran.
std::vector<float> evaluate(const Expression& expression, const std::vector<float>& x,
                            const std::vector<float>& y, const Options& options);
std::vector<float> evaluate(Op op, const std::vector<float>& x, const Options& options);

// Zeros, infinities, NaNs, the ends of the subnormals and of the normals, and a few plain numbers.
std::vector<float> edge_values();

}  // namespace eltjit::test
