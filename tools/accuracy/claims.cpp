#include "tools/accuracy/claims.hpp"

#include <algorithm>
#include <tuple>

namespace eltjit::accuracy {
namespace {

void add(std::vector<Claim>& claims, Op op, const core::ErrorBound& bound, Accuracy accuracy) {
  const auto terms = [](const core::ErrorBound& b) {
    return std::tie(b.limit, b.low, b.high, b.unit, b.type);
  };
  const auto found = std::find_if(claims.begin(), claims.end(), [&](const Claim& claim) {
    return claim.op == op && terms(claim.bound) == terms(bound);
  });
  (found == claims.end() ? claims.emplace_back(Claim{op, bound, {}}) : *found).accuracies.push_back(accuracy);
}

}  // namespace

std::vector<Claim> claims() {
  std::vector<Claim> all;
  for (const DType type : {DType::f32, DType::f64}) {
    for (const core::Operator& known : core::operators()) {
      if (known.is_exact() && known.arity() == 1 && known.typing != core::Typing::logical) {
        add(all, known.op, {.type = type}, Accuracy::accurate);
      }
      for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::fast, Accuracy::native}) {
        for (const auto& bound : core::bounds_of(known.op, type, accuracy))
          add(all, known.op, bound, accuracy);
      }
    }
  }
  return all;
}

const char* name_of(Accuracy accuracy) {
  return accuracy == Accuracy::accurate ? "accurate" : accuracy == Accuracy::fast ? "fast" : "native";
}

}  // namespace eltjit::accuracy
