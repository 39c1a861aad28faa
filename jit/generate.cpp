#include "jit/generate.hpp"

#include "jit/emit/allocate.hpp"
#include "jit/emit/encoder.hpp"
#include "jit/emit/entries.hpp"
#include "jit/lower/lower.hpp"
#include "jit/plan/verify.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// For return addresses, saved registers, copies of the arguments and alignment.
constexpr std::int64_t stack_overhead = 1024;
constexpr auto max_stack = static_cast<std::int64_t>(max_stack_bytes);

struct Generated {
  MachineCode code;
  int spilled_values = 0;
  std::int64_t stack_bytes = 0;
  Plan plan{};
};

class Generator {
 public:
  Generator(const core::Problem& problem, const Plan& plan, const Target& target, const Room& room,
            Budget& budget)
      : plan_(plan),
        target_(target),
        room_(room),
        budget_(budget),
        parameters_{static_cast<int>(problem.tensors.size()), problem.slots != 0},
        is_one_pass_(plan.variants.size() == 1 && plan.variants[0].passes.size() == 1 &&
                     plan.variants[0].workspace_bytes == 0),
        a_(vector_bytes(target.isa)) {}

  Generated run() {
    RunOrder& run_order = result_.code.run_order;
    run_order.unknowns = plan_.unknowns;
    bool is_shared = false;
    for (const Variant& variant : plan_.variants) {
      run_order.variants.push_back({variant.guards, {}, variant.workspace_bytes});
      parameters_.has_workspace = variant.workspace_bytes != 0;
      frame_bytes_ = 0;
      for (const Pass& pass : variant.passes) {
        emit_pass(pass);
        is_shared = is_shared || pass.is_shared;
      }
      count_stack(variant.workspace_bytes);
    }
    if (!is_one_pass_ && !run_order.outgrows_stack) emit_sequence(a_, parameters_, result_.code);
    if (!is_shared && !run_order.outgrows_stack) run_order = {};
    a_.finish(result_.code);
    return std::move(result_);
  }

 private:
  // Chunks alone never cost a kernel its function pointer: a frame that leaves them no room is too large.
  void count_stack(Size workspace) {
    const std::int64_t bytes = workspace.is_constant() ? workspace.constant() : max_stack;
    const bool outgrows =
        bytes > max_stack / 2 || (bytes > room_.chunk_bytes && bytes + frame_bytes_ > max_stack);
    result_.code.run_order.outgrows_stack |= outgrows;
    result_.stack_bytes = std::max(result_.stack_bytes, frame_bytes_ + (outgrows ? 0 : bytes));
  }

  // Emits the routine, then `emit_entries`, which falls into the routine's prologue.
  template <class EmitEntries>
  void emit_routine(const Pass& pass, const Routine& routine, std::span<const std::int32_t> order,
                    Streaming streaming, EmitEntries emit_entries) {
    Frame frame(a_, routine, pass, parameters_);
    const std::unique_ptr<Encoder> encoder =
        (target_.isa == Isa::avx512 ? make_avx512_encoder : make_avx2_encoder)(a_, frame, streaming);
    Xbyak::Label start;
    a_.L(start);
    const Spills spills = allocate_and_emit(routine, order, encoder->free_registers(), *encoder);
    if (streaming != Streaming::off) a_.sfence();
    frame.emit_epilogue(spills.slots);
    emit_entries();
    frame.emit_prologue();
    a_.jmp(start);
    if (streaming == Streaming::off) result_.spilled_values += spills.values;
    frame_bytes_ = std::max(frame_bytes_, frame.stack_bytes() + stack_overhead);
  }

  // A pass that streams is emitted once for each kind of store, and each call's pointers pick one.
  void emit_pass(const Pass& pass) {
    const Routine routine = lower(pass, target_, room_.hoists, budget_);
    const std::vector<std::int32_t> order = running_order(routine);
    if (pass.streamed == 0)
      return emit_routine(pass, routine, order, Streaming::off, [&] { emit_entries(pass); });
    budget_.spend(std::ssize(order));
    Xbyak::Label cached;
    Xbyak::Label realigned;
    emit_routine(pass, routine, order, Streaming::off, [&] { a_.L(cached); });
    emit_routine(pass, routine, order, Streaming::realigned, [&] {
      a_.L(realigned);
      jump_if_misaligned(a_, pass.streamed, 4, cached);
    });
    emit_routine(pass, routine, order, Streaming::whole, [&] {
      emit_entries(pass);
      TensorSet inputs = 0;
      for_each_member(routine.tensors, [&](int tensor) {
        if (pass.tensors[tensor].kind == Tensor::Kind::input) inputs |= only(pass.tensors[tensor].argument);
      });
      // The caches hold the lines of an input anyway.
      jump_if_in_place(a_, pass.streamed, inputs, cached);
      jump_if_misaligned(a_, pass.streamed, vector_bytes(target_.isa), realigned);
    });
  }

  // A kernel of one pass is entered without a further call.
  void emit_entries(const Pass& pass) {
    MachineCode& code = result_.code;
    Xbyak::Label entered;
    if (is_one_pass_) {
      code.array_entry = a_.getSize();
      emit_array_entry(a_);
    }
    code.run_order.variants.back().passes.push_back({a_.getSize(), pass.tasks});
    emit_pass_entry(a_, parameters_.count(), !pass.is_shared && !is_one_pass_);
    if (!is_one_pass_) return;
    a_.jmp(entered);
    code.direct_entry = a_.getSize();
    emit_direct_entry(a_, parameters_.count(), pass.is_shared);
    a_.L(entered);
  }

  const Plan& plan_;
  const Target& target_;
  const Room& room_;
  Budget& budget_;
  Parameters parameters_;
  bool is_one_pass_;
  std::int64_t frame_bytes_ = 0;  // The most of the variant at hand.
  Assembler a_;
  Generated result_;
};

Target for_accuracy(Target target, Accuracy accuracy) {
  target.may_flush_bf16 = accuracy == Accuracy::native;
  return target;
}

Generated generate_in_some_room(const core::Problem& problem, const Target& given) {
  const Target target = for_accuracy(given, problem.accuracy);
  Budget budget;
  for (const Room& room : std::span(rooms).subspan(target.departures.first_room)) {
    try {
      Plan plan = make_plan(problem, target, room, budget);
      Generated generated = Generator(problem, plan, target, room, budget).run();
      generated.plan = std::move(plan);
      if (generated.stack_bytes <= max_stack) return generated;
    } catch (const DoesNotFit&) {
      continue;
    } catch (const Xbyak::Error& error) {
      throw Error(Error::Code::internal,
                  std::string("the assembler refused an instruction: ") + error.what());
    }
  }
  throw Error(Error::Code::unsupported,
              "the program keeps more values live than the stack bound has room for");
}

}  // namespace

MachineCode generate(const core::Problem& problem, const Target& target) {
  return generate_in_some_room(problem, target).code;
}

void verify_plan(const core::Problem& problem, const Target& target, const std::int64_t* extents) {
  verify(generate_in_some_room(problem, target).plan, problem, extents);
}

std::string explain(const core::Problem& problem, const Target& target) {
  const Generated generated = generate_in_some_room(problem, target);
  const std::string spills =
      generated.spilled_values == 0 ? "no spills" : std::to_string(generated.spilled_values) + " spills";
  return describe(generated.plan, target) + std::to_string(generated.code.bytes.size()) +
         " bytes of code and constants, " + spills + ", at most " + std::to_string(generated.stack_bytes) +
         " bytes of stack\n";
}

}  // namespace eltjit::jit
