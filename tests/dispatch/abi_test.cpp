// Generated code leaves the registers as the ABI wants, chains its frames and stays within its stack.
#include "dispatch/kernel_state.hpp"
#include "jit/generate.hpp"
#include "jit/runtime/code_memory.hpp"
#include "jit/xbyak.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <sys/mman.h>

#include <csignal>
#include <cstddef>
#include <cstring>

namespace eltjit::test {
namespace {

constexpr std::uint64_t sentinel = 0x1234567890ABCD00;
constexpr std::uint32_t default_mxcsr = 0x1F80;

// The tensors, the extents and the workspace.
using Arguments = std::array<void*, core::max_tensors + 2>;

// A call to make, and the state after it.
struct Probe {
  const void* function = nullptr;
  Arguments arguments{};
  std::byte* stack_top = nullptr;
  void* callers_stack = nullptr;
  void* stack_before = nullptr;
  void* stack_after = nullptr;
  std::array<std::uint64_t, 6> callee_saved{};
  std::array<std::uint64_t, 32> upper_halves{};
  std::uint32_t mxcsr = 0;
};

// Calls the function on the probe's stack, with known values in the registers.
void observe(Probe& probe) {
  using namespace Xbyak::util;
  std::vector<std::uint8_t> bytes(4096);
  Xbyak::CodeGenerator code(bytes.size(), bytes.data());
  const auto field = [&](const auto& member) {
    code.mov(rax, reinterpret_cast<std::uintptr_t>(&member));
    return code.ptr[rax];
  };
  const std::array saved{rbx, rbp, r12, r13, r14, r15};
  const std::array parameters{rdi, rsi, rdx, rcx, r8, r9};

  for (const auto& reg : saved) code.push(reg);
  code.mov(field(probe.callers_stack), rsp);
  code.mov(rsp, field(probe.stack_top));
  for (int i = std::ssize(probe.arguments) - 1; i >= 0; --i) {
    const Xbyak::Reg64 reg = i < 6 ? parameters[i] : r10;
    code.mov(reg, field(probe.arguments[i]));
    if (i >= 6) code.push(reg);
  }
  for (int i = 0; i < 6; ++i) code.mov(saved[i], sentinel + i);
  code.vzeroupper();
  code.mov(field(probe.stack_before), rsp);
  code.call(field(probe.function));
  code.mov(field(probe.stack_after), rsp);
  for (int i = 0; i < 6; ++i) code.mov(field(probe.callee_saved[i]), saved[i]);
  for (int i = 0; i < 16; ++i) code.vextractf128(field(probe.upper_halves[2 * i]), Xbyak::Ymm(i), 1);
  code.stmxcsr(field(probe.mxcsr));
  code.mov(rsp, field(probe.callers_stack));
  for (int i = 5; i >= 0; --i) code.pop(saved[i]);
  code.ret();

  // Sanitizers look for a signature just before a function that is called through a pointer.
  bytes.insert(bytes.begin(), 16, 0);
  const jit::Code caller(bytes);
  caller.entry<void (*)()>(16)();
}

bool starts_with_endbr64(const void* function) { return std::memcmp(function, "\xF3\x0F\x1E\xFA", 4) == 0; }

void expect_good_guest(const void* function, const Arguments& arguments) {
  EXPECT_TRUE(starts_with_endbr64(function));
  const GuardedMemory stack(jit::max_stack_bytes + 4096);
  const std::span<std::byte> beyond = stack.all().first(4096 - sizeof arguments);
  Probe probe{.function = function, .arguments = arguments, .stack_top = std::to_address(stack.all().end())};
  observe(probe);
  EXPECT_EQ(probe.stack_after, probe.stack_before);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(probe.callee_saved[i], sentinel + i);
  EXPECT_EQ(probe.upper_halves, decltype(probe.upper_halves){});
  EXPECT_EQ(probe.mxcsr & ~0x3FU, default_mxcsr);  // The low bits are sticky flags.
  EXPECT_EQ(std::ranges::count(beyond, std::byte{0}), beyond.size());
}

// Through every entry of the kernel.
void expect_good_guest(const Program& program, const std::vector<Desc>& descs) {
  std::vector<Tensor> tensors;
  Arguments pointers{};
  for (std::size_t i = 0; i < descs.size(); ++i)
    pointers[i] = tensors.emplace_back(descs[i], Values{1.5F}).data();
  for (const Backend backend : generated_backends()) {
    const Kernel kernel = compile(program, {backend});
    ASSERT_EQ(kernel.backend(), backend);
    const detail::KernelState& state = detail::KernelAccess::state(kernel);
    expect_good_guest(state.code->entry<const void*>(state.direct_entry), pointers);
    void* const array = static_cast<void*>(pointers.data());
    expect_good_guest(reinterpret_cast<const void*>(state.array_entry), {array});
    for (const jit::RunOrder::Variant& variant : state.run_order.variants) {
      std::vector<std::byte> workspace(variant.workspace_bytes.constant());
      pointers[descs.size()] = workspace.data();
      for (const jit::RunOrder::Pass& pass : variant.passes) {
        expect_good_guest(state.code->entry<const void*>(pass.entry),
                          {array, nullptr, reinterpret_cast<void*>(std::uintptr_t{jit::pass_steps})});
      }
    }
  }
}

TEST(Abi, HoldsForSmallAndThreadedKernels) {
  for (const std::int64_t size : {0, 3, 100, 200000}) {
    const Desc x = floats({size});
    Program program;
    program.output(x.with_type(DType::s8), round(tanh(program.input(x))));
    expect_good_guest(program, {x, x.with_type(DType::s8)});
  }
}

TEST(Abi, HoldsWithEveryArgumentTilesAndSums) {
  const std::array layouts{"nchw", "nhwc", "nChw16c"};
  const std::array<Dims, 3> sums{{{1, 19, 1, 1}, {2, 1, 5, 7}, {1, 1, 1, 1}}};
  std::vector<Desc> descs;
  Program program;
  Value total;
  for (int i = 0; i < 24; ++i) {
    total += program.input(descs.emplace_back(DType::f32, Dims{2, 19, 5, 7}, layouts[i % 3]));
  }
  for (int i = 0; i < 8; ++i)
    program.sum(descs.emplace_back(floats(sums[i % 3])), total * static_cast<float>(i));
  expect_good_guest(program, descs);
}

TEST(Abi, HoldsWithThousandsOfLiveValues) {
  const Desc x = floats({70});
  Program program;
  std::vector<Value> values{program.input(x)};
  while (values.size() < 2040) values.push_back(values.back() + values.front());
  Value total;
  for (auto value = values.rbegin(); value != values.rend(); ++value) total += *value;
  program.output(x, total);
  expect_good_guest(program, {x, x});
}

// What a frame-pointer unwinder finds at a fault, down to the frame pointer that `observe` sets.
struct Backtrace {
  std::span<std::byte> trap;
  std::span<std::byte> stack;
  std::vector<const std::uint8_t*> return_addresses;
  const void* last_frame = nullptr;
  bool is_complete = false;
};
Backtrace* backtrace_to_take = nullptr;

void take_backtrace(int /*signal*/, siginfo_t* /*info*/, void* context) {
  struct Frame {
    const Frame* callers;
    const std::uint8_t* return_address;
  };
  Backtrace& trace = *backtrace_to_take;
  const auto* frame =
      reinterpret_cast<const Frame*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RBP]);
  const auto is_on_stack = [&] {
    return reinterpret_cast<std::uintptr_t>(frame) - reinterpret_cast<std::uintptr_t>(trace.stack.data()) <
           trace.stack.size();
  };
  for (; is_on_stack() && trace.return_addresses.size() < trace.return_addresses.capacity();
       frame = frame->callers) {
    trace.last_frame = frame;
    trace.return_addresses.push_back(frame->return_address);
  }
  trace.is_complete = reinterpret_cast<std::uintptr_t>(frame) == sentinel + 1;
  mprotect(trace.trap.data(), trace.trap.size(), PROT_READ | PROT_WRITE);
}

// Stops the code at its first read of `trap`.
void expect_chained_frames(const jit::Code& code, std::size_t entry, const Arguments& arguments,
                           std::span<std::byte> trap) {
  const GuardedMemory stack(2 * jit::max_stack_bytes);
  Backtrace trace{.trap = trap, .stack = stack.all(), .return_addresses = {}};
  trace.return_addresses.reserve(8);
  backtrace_to_take = &trace;
  struct sigaction handler {};
  struct sigaction before {};
  handler.sa_sigaction = take_backtrace;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &before);
  mprotect(trap.data(), trap.size(), PROT_NONE);
  Probe probe{.function = code.entry<const void*>(entry),
              .arguments = arguments,
              .stack_top = std::to_address(stack.all().end())};
  observe(probe);
  sigaction(SIGSEGV, &before, nullptr);

  ASSERT_TRUE(trace.is_complete);
  ASSERT_EQ(trace.last_frame, static_cast<void**>(probe.stack_before) - 2)
      << "the caller is not in the chain";
  trace.return_addresses.pop_back();
  for (const std::uint8_t* address : trace.return_addresses) {
    EXPECT_TRUE(address > code.bytes().data() && address < std::to_address(code.bytes().end()));
  }
}

TEST(Abi, FramesAreChainedUpToTheCaller) {
  // With no stack, with saved registers and spills, and with several passes.
  for (const auto& [rows, inputs, sums] :
       {std::tuple{1, 1, false}, {3, 20, false}, {3, 20, true}, {1024, 1, true}}) {
    const Desc x = floats({rows, 300});
    Program program;
    Value total;
    for (int i = 0; i < inputs; ++i)
      total += erf(program.input({DType::f32, x.dims(), i % 2 == 0 ? "ab" : "ba"}));
    sums ? program.sum(floats({1, 300}), total) : program.output(x, total);
    const GuardedMemory input(x.bytes());
    const GuardedMemory output(x.bytes());
    Arguments pointers{};
    *std::fill_n(pointers.begin(), inputs, input.all().data()) = output.all().data();
    for (const Backend backend : generated_backends()) {
      const Kernel kernel = compile(program, {backend});
      const detail::KernelState& state = detail::KernelAccess::state(kernel);
      const std::size_t array_entry =
          reinterpret_cast<std::uintptr_t>(state.array_entry) - state.code->entry<std::uintptr_t>(0);
      expect_chained_frames(*state.code, state.direct_entry, pointers, input.all());
      expect_chained_frames(*state.code, array_entry, {static_cast<void*>(pointers.data())}, input.all());
    }
  }
}

TEST(Abi, AFallbacksStubIsALandingPadWithAFrame) {
  const Kernel kernel = adder(3, {Backend::scalar});
  const auto* stub = reinterpret_cast<const char*>(kernel.function<void, void, void>());
  EXPECT_TRUE(starts_with_endbr64(stub));
  EXPECT_EQ(std::string_view(stub + 4, 4), "\x55\x48\x89\xE5");  // push rbp; mov rbp, rsp
}

}  // namespace
}  // namespace eltjit::test
