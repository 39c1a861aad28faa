// Making and running kernels.
#pragma once

#include <eltjit/desc.hpp>
#include <eltjit/program.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

namespace eltjit {

/// What runs a kernel, in the order tried.
enum class Backend : std::uint8_t { avx512, avx2, onednn, scalar };

/// How closely the transcendental functions follow their true values.
enum class Accuracy : std::uint8_t { accurate, fast, native };

/// Which of equal extremes gets the gradient of `min`, `max` and their reductions.
enum class Ties : std::uint8_t { first, second, split };

/// Choices for one kernel.
struct Options {
  std::optional<Backend> backend = std::nullopt;  ///< Asking for one that cannot run is an error.
  Accuracy accuracy = Accuracy::accurate;         ///< See docs/operators.md for the bounds.
  Ties ties = Ties::first;                        ///< For gradients of `min` and `max`.
};

namespace detail {

struct KernelState;
struct KernelAccess;

// What the caller's pointer type says about an argument. Size 0 is unchecked.
struct Pointee {
  std::size_t size;
  bool is_const;
};

template <class T>
constexpr Pointee pointee() {
  using Bare = std::remove_cv_t<T>;
  if constexpr (std::is_void_v<Bare> || std::is_null_pointer_v<Bare> || std::is_same_v<Bare, char> ||
                std::is_same_v<Bare, std::byte>) {
    return {0, std::is_const_v<T>};
  } else {
    return {sizeof(T), std::is_const_v<T>};
  }
}

template <class... T>
inline constexpr std::array<Pointee, sizeof...(T)> pointees{pointee<T>()...};

template <class P>
concept Pointer = std::is_pointer_v<P> || std::is_null_pointer_v<P>;

inline void* untyped(const void* pointer) { return const_cast<void*>(pointer); }

// The `task` that a caller's parallel_for is given.
struct Task {
  void (*invoke)(const void* work, int index);
  const void* work;
  template <class Index>
  void operator()(Index index) const {
    invoke(work, static_cast<int>(index));
  }
};

// A caller's parallel_for, with its type erased.
struct Pool {
  void (*invoke)(void* parallel_for, int count, Task task);
  void* parallel_for;
};

}  // namespace detail

/// A compiled program: cheap to copy, immutable, usable from any thread.
/// Its arguments are the program's inputs in order, then its outputs in order. If any extent or stride is
/// `dynamic`, a `const int64_t*` to the values comes last.
class ELTJIT_API Kernel {
 public:
  /// A bare function that does the whole job on the calling thread and checks nothing.
  /// It is valid while any copy of this kernel lives.
  template <class... T>
  auto function() const& -> void (*)(T*...) {
    return reinterpret_cast<void (*)(T * ...)>(entry(detail::pointees<T...>));
  }
  /// A temporary would take its function with it.
  template <class... T>
  void function() const&& = delete;

  /// Checks the pointers, then runs, on OpenMP threads where that pays.
  template <detail::Pointer... P>
  void run(P... pointers) const {
    const std::array<void*, sizeof...(P)> arguments{detail::untyped(pointers)...};
    execute(arguments, detail::pointees<std::remove_pointer_t<P>...>.data(), nullptr);
  }
  /// The same, for a number of arguments known only at run time.
  void run(std::span<void* const> pointers) const { execute(pointers, nullptr, nullptr); }

  /// Like `run`, on the caller's threads. `parallel_for(count, task)` must have run `task(i)` for every
  /// i below `count` when it returns.
  template <class ParallelFor, detail::Pointer... P>
  void run_on(ParallelFor&& parallel_for, P... pointers) const {
    const std::array<void*, sizeof...(P)> arguments{detail::untyped(pointers)...};
    execute_on(parallel_for, arguments, detail::pointees<std::remove_pointer_t<P>...>.data());
  }
  /// The same, for a number of arguments known only at run time.
  template <class ParallelFor>
  void run_on(ParallelFor&& parallel_for, std::span<void* const> pointers) const {
    execute_on(parallel_for, pointers, nullptr);
  }

  /// Whether it reads that argument. An input that it does not read may be null.
  bool reads(int argument) const;
  /// What runs this kernel.
  Backend backend() const;
  /// In words, what was generated, or why a fallback was taken.
  std::string explain() const;

 private:
  friend struct detail::KernelAccess;
  using Entry = void (*)();

  explicit Kernel(std::shared_ptr<const detail::KernelState> state) noexcept : state_(std::move(state)) {}

  Entry entry(std::span<const detail::Pointee> pointees) const;
  void execute(std::span<void* const> pointers, const detail::Pointee* pointees,
               const detail::Pool* pool) const;

  template <class ParallelFor>
  void execute_on(ParallelFor& parallel_for, std::span<void* const> pointers,
                  const detail::Pointee* pointees) const {
    auto forward = [&](int count, detail::Task task) { parallel_for(count, task); };
    const detail::Pool pool{[](void* erased, int count, detail::Task task) {
                              (*static_cast<decltype(forward)*>(erased))(count, task);
                            },
                            &forward};
    execute(pointers, pointees, &pool);
  }

  std::shared_ptr<const detail::KernelState> state_;
};

/// The kernel of a program.
ELTJIT_API Kernel compile(const Program& program, const Options& options = {});
/// z = op(x).
ELTJIT_API Kernel unary(Op op, const Desc& x, const Desc& z, const Options& options = {});
/// z = op(x, y).
ELTJIT_API Kernel binary(Op op, const Desc& x, const Desc& y, const Desc& z, const Options& options = {});
/// z = x: a change of layout or type, with broadcast.
ELTJIT_API Kernel copy(const Desc& x, const Desc& z, const Options& options = {});
/// Sets all of z to one value. The kernel's arguments are a pointer to that value, then z. It is a `double`,
/// `int32_t`, `int64_t` or `bool` for a z of that type, and else a `float`.
ELTJIT_API Kernel fill(const Desc& z, const Options& options = {});
/// dx from the forward input x and the output's gradient dz.
ELTJIT_API Kernel unary_backward(Op op, const Desc& x, const Desc& dz, const Desc& dx,
                                 const Options& options = {});
/// dx and dy, each summed over its broadcast axes. One left out is no kernel argument.
/// Each has the dims of its x or y and takes its placement.
ELTJIT_API Kernel binary_backward(Op op, const Desc& x, const Desc& y, const Desc& dz,
                                  const std::optional<Desc>& dx, const std::optional<Desc>& dy,
                                  const Options& options = {});

/// The kernel cache's counts since the process began, and its present size.
struct CacheStats {
  std::uint64_t hits = 0;       ///< Requests that found their kernel.
  std::uint64_t misses = 0;     ///< Requests that made one.
  std::uint64_t evictions = 0;  ///< Kernels dropped to stay within the capacity.
  std::size_t kernels = 0;      ///< Kernels held now.
  std::size_t bytes = 0;        ///< Their code and bookkeeping.
  std::size_t capacity = 0;     ///< The most that `bytes` may be.
};

/// The cache's counts.
ELTJIT_API CacheStats cache_stats();
/// Bounds the cache, in bytes, and evicts down to that. 0 turns caching off. Live kernels stay valid.
ELTJIT_API void set_cache_capacity(std::size_t bytes);

}  // namespace eltjit
