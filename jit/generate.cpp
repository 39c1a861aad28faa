#include "jit/generate.hpp"

#include "jit/emit/allocate.hpp"
#include "jit/emit/encoder.hpp"
#include "jit/emit/entries.hpp"
#include "jit/lower/lower.hpp"
#include "jit/plan/plan.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// For return addresses, saved registers, a copy of the arguments and alignment.
constexpr std::int64_t stack_overhead = 512;

struct Generated {
  MachineCode code;
  int spilled_values = 0;
  std::int64_t stack_bytes = 0;
};

class Generator {
 public:
  Generator(const core::Problem& problem, const Plan& plan, Isa isa, bool hoists)
      : problem_(plan.with_workspace ? *plan.with_workspace : problem),
        plan_(plan),
        isa_(isa),
        hoists_(hoists),
        tensors_(static_cast<int>(problem_.tensors.size())),
        a_(vector_bytes(isa)) {}

  Generated run() {
    for (const Pass& pass : plan_.passes) emit_pass(pass);
    result_.code.workspace_bytes = plan_.workspace_bytes;
    result_.stack_bytes += plan_.workspace_bytes;
    if (plan_.passes.size() > 1) emit_sequence(a_, tensors_, result_.code);
    if (!plan_.threaded) result_.code.passes.clear();
    if (plan_.threaded) {
      Schedule::Variant& variant = result_.code.schedule.variants.emplace_back();
      variant.workspace_bytes = plan_.workspace_bytes;
      for (const MachineCode::Pass& pass : result_.code.passes)
        variant.passes.push_back({pass.entry, {pass.max_tasks, 1, pass.max_tasks}});
    }
    a_.finish(result_.code);
    return std::move(result_);
  }

 private:
  // Emits the routine, then `emit_entries`, which falls into the routine's prologue.
  template <class EmitEntries>
  void emit_routine(const Pass& pass, const Routine& routine, std::span<const std::int32_t> order,
                    Streaming streaming, EmitEntries emit_entries) {
    Frame frame(a_, routine, pass);
    const std::unique_ptr<Encoder> encoder =
        (isa_ == Isa::avx512 ? make_avx512_encoder : make_avx2_encoder)(a_, frame, streaming);
    Xbyak::Label start;
    a_.L(start);
    const Spills spills = allocate_and_emit(routine, order, encoder->free_registers(), *encoder);
    if (streaming != Streaming::off) a_.sfence();
    frame.emit_epilogue(spills.slots);
    emit_entries();
    frame.emit_prologue();
    a_.jmp(start);
    if (streaming == Streaming::off) result_.spilled_values += spills.values;
    result_.stack_bytes = std::max(result_.stack_bytes, frame.stack_bytes() + stack_overhead);
  }

  // A pass that streams is emitted once for each kind of store, and each call's pointers pick one.
  void emit_pass(const Pass& pass) {
    const Routine routine = lower(pass, problem_, isa_, {plan_.threaded, hoists_});
    const std::vector<std::int32_t> order = schedule(routine);
    if (pass.streamed == 0)
      return emit_routine(pass, routine, order, Streaming::off, [&] { emit_entries(pass); });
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
      for (int tensor = 0; tensor < tensors_; ++tensor) {
        if (problem_.tensors[tensor].role == core::Role::input) inputs |= only(tensor);
      }
      // The caches hold the lines of an input anyway.
      jump_if_in_place(a_, pass.streamed, inputs, cached);
      jump_if_misaligned(a_, pass.streamed, vector_bytes(isa_), realigned);
    });
  }

  // A kernel of one pass is entered without a further call.
  void emit_entries(const Pass& pass) {
    MachineCode& code = result_.code;
    const bool is_only = plan_.passes.size() == 1;
    Xbyak::Label entered;
    if (is_only) {
      code.array_entry = a_.getSize();
      if (plan_.threaded) emit_all_steps(a_);
    }
    code.passes.push_back({a_.getSize(), pass.max_tasks});
    emit_pass_entry(a_, tensors_);
    if (!is_only) return;
    a_.jmp(entered);
    code.direct_entry = a_.getSize();
    emit_direct_entry(a_, tensors_, plan_.threaded);
    a_.L(entered);
  }

  const core::Problem& problem_;
  const Plan& plan_;
  Isa isa_;
  bool hoists_;
  int tensors_;
  Assembler a_;
  Generated result_;
};

Generated generate(const core::Problem& problem, const Plan& plan, Isa isa) {
  try {
    for (const bool hoists : {true, false}) {
      Generated generated = Generator(problem, plan, isa, hoists).run();
      if (generated.stack_bytes <= static_cast<std::int64_t>(max_stack_bytes)) return generated;
    }
  } catch (const Xbyak::Error& error) {
    throw Error(Error::Code::internal, std::string("the assembler refused an instruction: ") + error.what());
  }
  throw Error(Error::Code::unsupported,
              "the program keeps more values live than the stack bound has room for");
}

}  // namespace

MachineCode generate(const core::Problem& problem, const Target& target) {
  return generate(problem, make_plan(problem, target), target.isa).code;
}

std::string explain(const core::Problem& problem, const Target& target) {
  const Plan plan = make_plan(problem, target);
  const Generated generated = generate(problem, plan, target.isa);
  const std::string spills =
      generated.spilled_values == 0 ? "no spills" : std::to_string(generated.spilled_values) + " spills";
  return describe(plan, target) + std::to_string(generated.code.bytes.size()) +
         " bytes of code and constants, " + spills + ", at most " + std::to_string(generated.stack_bytes) +
         " bytes of stack\n";
}

}  // namespace eltjit::jit
