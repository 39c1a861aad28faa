// Takes the place of the oneDNN backend in a build without it.
#include "ref/backends.hpp"

namespace eltjit::ref {

std::unique_ptr<Fallback> make_onednn(const core::Problem& /*problem*/) {
  throw Error(Error::Code::unsupported, "this build of eltjit has no oneDNN");
}

std::string onednn_version() { return {}; }

}  // namespace eltjit::ref
