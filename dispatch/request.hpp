// A call of one of the entry points, as the cache sees it.
#pragma once

#include "core/desc_access.hpp"
#include "core/hash.hpp"
#include "core/program_key.hpp"

#include <eltjit/kernel.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace eltjit::dispatch {

// A binary_backward is told apart by its gradients, because the tensors alone do not say which one is there.
enum class Call : std::uint8_t {
  compile,
  unary,
  binary,
  copy,
  fill,
  unary_backward,
  binary_backward,
  binary_backward_dy_only
};

// It only refers to the caller's objects, so that making one costs nothing.
class Request {
 public:
  Request(Call call, Op op, std::span<const Desc* const> descs, const Options& options)
      : choices_(pack(call, op, options)), hash_(choices_), descs_(descs) {
    for (const Desc* desc : descs) hash_ = core::mix(hash_, detail::DescAccess::hash(*desc));
  }
  Request(const Program& program, const Options& options) : Request(Call::compile, {}, {}, options) {
    program_ = &program;
    hash_ = core::mix(hash_, core::hash_of(program));
  }

  std::uint64_t hash() const { return hash_; }

 private:
  friend class Key;

  static std::uint64_t pack(Call call, Op op, const Options& options) {
    const auto byte = [](auto value, int place) { return static_cast<std::uint64_t>(value) << (8 * place); };
    return byte(call, 0) | byte(op, 1) | byte(options.accuracy, 2) | byte(options.ties, 3) |
           byte(options.backend.has_value(), 4) | byte(options.backend.value_or(Backend{}), 5);
  }

  std::uint64_t choices_;
  std::uint64_t hash_;
  std::span<const Desc* const> descs_;
  const Program* program_ = nullptr;
};

// A request that is kept.
class Key {
 public:
  explicit Key(const Request& request) : choices_(request.choices_), hash_(request.hash_) {
    descs_.reserve(request.descs_.size());
    for (const Desc* desc : request.descs_) descs_.push_back(*desc);
    if (request.program_ != nullptr) program_.emplace(*request.program_);
  }

  bool matches(const Request& request) const {
    if (choices_ != request.choices_ || descs_.size() != request.descs_.size()) return false;
    for (std::size_t i = 0; i < descs_.size(); ++i) {
      if (descs_[i] != *request.descs_[i]) return false;
    }
    return !program_ || program_->matches(*request.program_);
  }

  std::uint64_t hash() const { return hash_; }
  // What it holds on the heap.
  std::size_t bytes() const { return descs_.size() * sizeof(Desc) + (program_ ? program_->bytes() : 0); }

 private:
  std::uint64_t choices_;
  std::uint64_t hash_;
  std::vector<Desc> descs_;
  std::optional<core::ProgramKey> program_;
};

}  // namespace eltjit::dispatch
