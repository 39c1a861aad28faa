#include "jit/emit/encoder.hpp"

#include "jit/emit/widths.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

using Xbyak::Xmm;

// Looking a register up is several times quicker than setting its bit fields.
template <std::size_t... Index>
constexpr std::array<Xmm, sizeof...(Index)> registers_of(Xbyak::Operand::Kind kind, int bits,
                                                         std::index_sequence<Index...> /*all*/) {
  return {Xmm(Index, kind, bits)...};
}

constexpr std::array views{registers_of(Xbyak::Operand::XMM, 128, std::make_index_sequence<32>()),
                           registers_of(Xbyak::Operand::YMM, 256, std::make_index_sequence<32>()),
                           registers_of(Xbyak::Operand::ZMM, 512, std::make_index_sequence<32>())};

using Fused = void (Xbyak::CodeGenerator::*)(const Xmm&, const Xmm&, const Xbyak::Operand&);

// The digits say which operands are multiplied and which is added. The first is overwritten.
struct FusedOrders {
  Fused order132, order213, order231;
};

FusedOrders orders_of(const Instruction& instruction) {
  using A = Assembler;
  const bool is_f32 = instruction.type == Type::f32;
  switch (instruction.primitive) {
    case Primitive::fma:
      return is_f32 ? FusedOrders{&A::vfmadd132ps, &A::vfmadd213ps, &A::vfmadd231ps}
                    : FusedOrders{&A::vfmadd132pd, &A::vfmadd213pd, &A::vfmadd231pd};
    case Primitive::fms:
      return is_f32 ? FusedOrders{&A::vfmsub132ps, &A::vfmsub213ps, &A::vfmsub231ps}
                    : FusedOrders{&A::vfmsub132pd, &A::vfmsub213pd, &A::vfmsub231pd};
    default:
      return is_f32 ? FusedOrders{&A::vfnmadd132ps, &A::vfnmadd213ps, &A::vfnmadd231ps}
                    : FusedOrders{&A::vfnmadd132pd, &A::vfnmadd213pd, &A::vfnmadd231pd};
  }
}

}  // namespace

const Xmm& view(int reg, int bytes) {
  return views[bytes > 32 ? 2 : bytes > 16 ? 1 : 0][static_cast<unsigned>(reg) % first_opmask];
}

std::uint8_t rounding_immediate(const Instruction& instruction) {
  constexpr std::array<std::uint8_t, 4> in_the_order_of_rounding{8, 9, 10, 11};
  return in_the_order_of_rounding[instruction.immediate];
}

std::uint8_t float_comparison_immediate(const Instruction& instruction) {
  constexpr std::array<std::uint8_t, 9> in_the_order_of_compare{0, 4, 17, 18, 30, 29, 21, 22, 3};
  return in_the_order_of_compare[instruction.immediate];
}

int Encoder::begin(const VectorCode& code, std::span<const std::int32_t> order) {
  first_ = code.instructions().data();
  widths_ = find_widths(code, order);
  if (streaming_ != Streaming::realigned) return 0;
  realigner_.emplace(a_, frame_, code, order, free_registers()).begin();
  return realigner_->slots();
}

void Encoder::end() {
  if (realigner_) realigner_->end();
}

void Encoder::begin_skip(int mask, Type type) {
  test(vector(mask), type);
  a_.jz(skipped_.emplace(), Assembler::T_NEAR);
}

void Encoder::copy(int result, const Operand& source) {
  if (result >= first_opmask) return a_.kmovq(Xbyak::Opmask(result - first_opmask), frame_.address(source));
  if (source.is_in_memory()) return a_.vmovups(vector(result), frame_.address(source));
  a_.vmovaps(vector(result), vector(source.index));
}

void Encoder::spill(const Operand& slot, int source) {
  if (source >= first_opmask) return a_.kmovq(frame_.address(slot), Xbyak::Opmask(source - first_opmask));
  a_.vmovups(frame_.address(slot), vector(source));
}

void Encoder::encode(const Instruction& instruction, int result, const Operands& operands) {
  const Form form = form_of(instruction);
  if (form.is_fused()) return encode_fused(instruction, result, operands);
  if (instruction.primitive == Primitive::stream) return encode_stream(instruction, operands);
  const int width = width_of(instruction);
  const auto used = [&](int reg) -> const Xmm& { return view(reg, width); };
  const auto encode_with = [&](const Xbyak::Operand& flexible) {
    const Arguments arguments{used(result),
                              used(operands[0].index),
                              used(operands[1].index),
                              used(operands[2].index),
                              flexible,
                              static_cast<std::uint8_t>(instruction.immediate)};
    if (encode_own(instruction, arguments)) return;
    instruction.bytes != 0 ? encode_memory(instruction, arguments)
                           : encode_shared(a_, instruction, arguments);
  };
  const Operand& flexible = operands[instruction.bytes != 0 ? 2 : std::max(form.memory_operand, 0)];
  if (flexible.is_in_memory()) {
    encode_with(frame_.address(flexible));
  } else {
    encode_with(view(flexible.index, form.memory_bytes(width)));
  }
}

void Encoder::encode_stream(const Instruction& instruction, const Operands& operands) {
  const int value = operands[0].index;
  if (realigner_) return realigner_->store(value, operands[2], instruction.bytes);
  const Xbyak::Address place = frame_.address(operands[2]);
  const Xmm& stored = view(value, instruction.bytes);
  streaming_ == Streaming::off ? a_.vmovups(place, stored) : a_.vmovntps(place, stored);
}

void Encoder::encode_fused(const Instruction& instruction, int result, const Operands& operands) {
  const FusedOrders orders = orders_of(instruction);
  const auto used = [&](int reg) -> const Xmm& { return view(reg, width_of(instruction)); };
  const auto emit = [&](Fused order, const Operand& second, const Operand& third) {
    if (third.is_in_memory()) {
      (a_.*order)(used(result), used(second.index), frame_.address(third));
    } else {
      (a_.*order)(used(result), used(second.index), used(third.index));
    }
  };
  const auto is_result = [&](const Operand& operand) {
    return !operand.is_in_memory() && operand.index == result;
  };
  auto [left, right, addend] = operands;
  if (is_result(right) || left.is_in_memory()) std::swap(left, right);
  if (!is_result(left)) return emit(orders.order231, left, right);
  right.is_in_memory() ? emit(orders.order132, addend, right) : emit(orders.order213, right, addend);
}

void Encoder::encode_memory(const Instruction& instruction, const Arguments& arguments) {
  const int bytes = instruction.bytes;
  const auto lane = static_cast<std::uint8_t>(arguments.immediate / bytes);
  const Xmm& result = view(arguments.result, bytes);
  const Xmm& value = view(arguments.first, bytes);
  const Xbyak::Address& place = arguments.place();
  switch (instruction.primitive) {
    case Primitive::load:
      if (bytes >= 16) return a_.vmovups(result, place);
      if (bytes == 8) return a_.vmovq(result, place);
      if (bytes == 4) return a_.vmovss(result, place);
      return bytes == 2 ? a_.vpbroadcastw(result, place) : a_.vpbroadcastb(result, place);
    case Primitive::broadcast:
      if (bytes == 8) return a_.vbroadcastsd(ymm(arguments.result), place);
      if (bytes == 4) return a_.vbroadcastss(arguments.result, place);
      return bytes == 2 ? a_.vpbroadcastw(arguments.result, place) : a_.vpbroadcastb(arguments.result, place);
    case Primitive::load_into:
      if (bytes == 8) return a_.vmovhps(result, value, place);
      if (bytes == 4) return a_.vinsertps(result, value, place, lane << 4U);
      return bytes == 2 ? a_.vpinsrw(result, value, place, lane) : a_.vpinsrb(result, value, place, lane);
    case Primitive::store:
      if (bytes >= 16) return a_.vmovups(place, value);
      if (bytes == 8) return lane == 0 ? a_.vmovlps(place, value) : a_.vmovhps(place, value);
      if (bytes == 4) return lane == 0 ? a_.vmovss(place, value) : a_.vextractps(place, value, lane);
      return bytes == 2 ? a_.vpextrw(place, value, lane) : a_.vpextrb(place, value, lane);
    case Primitive::prefetch_to_write: return a_.prefetchw(place);
    case Primitive::prefetch_page:
      a_.lea(a_.r11, place);
      a_.or_(a_.r11, page_bytes - 1);
      return a_.prefetcht1(a_.ptr[a_.r11 + 1]);
    default: return a_.prefetcht1(place);
  }
}

}  // namespace eltjit::jit
