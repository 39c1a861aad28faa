#include "tests/support/backends.hpp"

#include "core/names.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace eltjit::test {

bool can_run(Backend backend) {
  try {
    return fill(Desc(DType::f32, {}), {backend}).backend() == backend;
  } catch (const Error& error) {
    if (error.code() != Error::Code::unsupported) throw;
    return false;
  }
}

std::vector<Backend> backends() {
  if (const char* name = std::getenv("ELTJIT_TEST_BACKEND"); name != nullptr && *name != '\0') {
    const std::optional<Backend> asked = core::backend_named(name);
    if (!asked || !can_run(*asked)) {
      throw std::runtime_error(std::string("ELTJIT_TEST_BACKEND: no backend '") + name + "' can run here");
    }
    return {*asked};
  }
  std::vector found{Backend::avx512, Backend::avx2, Backend::onednn, Backend::scalar};
  std::erase_if(found, [](Backend backend) { return !can_run(backend); });
  return found;
}

std::vector<Backend> generated_backends() {
  std::vector<Backend> found = backends();
  std::erase_if(found, [](Backend backend) { return !is_generated(backend); });
  return found;
}

std::int64_t scaled(std::int64_t count) {
  const char* percent = std::getenv("ELTJIT_TEST_SCALE");
  return percent == nullptr ? count : std::max<std::int64_t>(count * std::stoll(percent) / 100, 1);
}

}  // namespace eltjit::test
