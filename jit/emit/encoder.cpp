#include "jit/emit/encoder.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

using Xbyak::Xmm;

bool is_in_memory(const Operand& operand) { return operand.kind > Operand::Kind::vector_register; }

// Looking a register up is several times quicker than setting its bit fields.
template <std::size_t... Index>
constexpr std::array<Xmm, sizeof...(Index)> registers_of(Xbyak::Operand::Kind kind, int bits,
                                                         std::index_sequence<Index...> /*all*/) {
  return {Xmm(Index, kind, bits)...};
}

constexpr std::array views{registers_of(Xbyak::Operand::XMM, 128, std::make_index_sequence<32>()),
                           registers_of(Xbyak::Operand::YMM, 256, std::make_index_sequence<32>()),
                           registers_of(Xbyak::Operand::ZMM, 512, std::make_index_sequence<32>())};

}  // namespace

const Xmm& Encoder::view(int reg, int bytes) { return views[bytes > 32 ? 2 : bytes > 16 ? 1 : 0][reg]; }

void Encoder::copy(int result, const Operand& source) {
  if (is_in_memory(source)) {
    a_.vmovups(vector(result), frame_.address(source));
  } else {
    a_.vmovaps(vector(result), vector(source.index));
  }
}

void Encoder::spill(const Operand& slot, int source) { a_.vmovups(frame_.address(slot), vector(source)); }

void Encoder::encode(const Instruction& instruction, int result, const Operands& operands) {
  const Form form = form_of(instruction.primitive);
  if (form.is_fused) return encode_fused(instruction.primitive, result, operands);
  if (instruction.primitive == Primitive::stream) return encode_stream(instruction, operands);
  const auto reg = [&](const Operand& operand) -> const Xmm& {
    return vector(is_in_memory(operand) ? 0 : operand.index);
  };
  const auto encode_with = [&](const Xbyak::Operand& flexible) {
    const Arguments arguments{vector(std::max(result, 0)),
                              reg(operands[0]),
                              reg(operands[1]),
                              reg(operands[2]),
                              flexible,
                              static_cast<std::uint8_t>(instruction.immediate)};
    if (encode_own(instruction, arguments)) return;
    instruction.bytes != 0 ? encode_memory(instruction, arguments) : encode_shared(instruction, arguments);
  };
  const Operand& flexible = operands[instruction.bytes != 0 ? 2 : std::max(form.memory_operand, 0)];
  if (is_in_memory(flexible)) {
    encode_with(frame_.address(flexible));
  } else {
    encode_with(view(flexible.index, form.reads_quad ? 16 : a_.vector_bytes() / form.memory_divisor));
  }
}

void Encoder::encode_stream(const Instruction& instruction, const Operands& operands) {
  const int value = operands[0].index;
  Operand place = operands[2];
  if (streaming_ == Streaming::off) return a_.vmovups(frame_.address(place), view(value, instruction.bytes));
  const int piece = streaming_ == Streaming::whole ? instruction.bytes : quad_bytes;
  a_.vmovntps(frame_.address(place), view(value, piece));
  for (int quad = 1; quad * piece < instruction.bytes; ++quad) {
    encode({Primitive::extract_quad, {}, static_cast<std::uint32_t>(quad)}, free_registers(), {operands[0]});
    place.offset += quad_bytes;
    a_.vmovntps(frame_.address(place), view(free_registers(), quad_bytes));
  }
}

void Encoder::encode_fused(Primitive primitive, int result, const Operands& operands) {
  using Emit = void (Xbyak::CodeGenerator::*)(const Xmm&, const Xmm&, const Xbyak::Operand&);
  // The digits say which operands are multiplied and which is added. The first is overwritten.
  struct Orders {
    Emit order132, order213, order231;
  };
  const Orders orders =
      primitive == Primitive::fma
          ? Orders{&Assembler::vfmadd132ps, &Assembler::vfmadd213ps, &Assembler::vfmadd231ps}
      : primitive == Primitive::fms
          ? Orders{&Assembler::vfmsub132ps, &Assembler::vfmsub213ps, &Assembler::vfmsub231ps}
          : Orders{&Assembler::vfnmadd132ps, &Assembler::vfnmadd213ps, &Assembler::vfnmadd231ps};
  const auto emit = [&](Emit order, const Operand& second, const Operand& third) {
    if (is_in_memory(third)) {
      (a_.*order)(vector(result), vector(second.index), frame_.address(third));
    } else {
      (a_.*order)(vector(result), vector(second.index), vector(third.index));
    }
  };
  const auto is_result = [&](const Operand& operand) {
    return !is_in_memory(operand) && operand.index == result;
  };
  auto [left, right, addend] = operands;
  if (is_result(right) || is_in_memory(left)) std::swap(left, right);
  if (!is_result(left)) return emit(orders.order231, left, right);
  is_in_memory(right) ? emit(orders.order132, addend, right) : emit(orders.order213, right, addend);
}

void Encoder::encode_shared(const Instruction& instruction, const Arguments& arguments) {
  const Xmm& result = arguments.result;
  const Xmm& first = arguments.first;
  const Xbyak::Operand& last = arguments.flexible;
  const bool is_signed = arguments.immediate != 0;
  switch (instruction.primitive) {
    case Primitive::add: return a_.vaddps(result, first, last);
    case Primitive::sub: return a_.vsubps(result, first, last);
    case Primitive::mul: return a_.vmulps(result, first, last);
    case Primitive::div: return a_.vdivps(result, first, last);
    case Primitive::sqrt: return a_.vsqrtps(result, last);
    case Primitive::raw_min: return a_.vminps(result, first, last);
    case Primitive::raw_max: return a_.vmaxps(result, first, last);
    case Primitive::to_int: return a_.vcvtps2dq(result, last);
    case Primitive::to_float: return a_.vcvtdq2ps(result, last);
    case Primitive::bit_and: return a_.vandps(result, first, last);
    case Primitive::bit_or: return a_.vorps(result, first, last);
    case Primitive::bit_xor: return a_.vxorps(result, first, last);
    case Primitive::bit_and_not: return a_.vandnps(result, first, last);
    case Primitive::int_add: return a_.vpaddd(result, first, last);
    case Primitive::int_sub: return a_.vpsubd(result, first, last);
    case Primitive::int_min: return a_.vpminsd(result, first, last);
    case Primitive::int_max: return a_.vpmaxsd(result, first, last);
    case Primitive::shift_left: return a_.vpslld(result, first, arguments.immediate);
    case Primitive::shift_right: return a_.vpsrld(result, first, arguments.immediate);
    case Primitive::shift_right_signed: return a_.vpsrad(result, first, arguments.immediate);
    case Primitive::byte_add:
      return is_signed ? a_.vpaddsb(result, first, last) : a_.vpaddusb(result, first, last);
    case Primitive::byte_sub:
      return is_signed ? a_.vpsubsb(result, first, last) : a_.vpsubusb(result, first, last);
    case Primitive::byte_min:
      return is_signed ? a_.vpminsb(result, first, last) : a_.vpminub(result, first, last);
    case Primitive::byte_max:
      return is_signed ? a_.vpmaxsb(result, first, last) : a_.vpmaxub(result, first, last);
    case Primitive::widen_s8: return a_.vpmovsxbd(result, last);
    case Primitive::widen_u8: return a_.vpmovzxbd(result, last);
    case Primitive::widen_bf16: a_.vpmovzxwd(result, last); return a_.vpslld(result, result, 16);
    case Primitive::widen_f16: return a_.vcvtph2ps(result, last);
    case Primitive::narrow_f16: return a_.vcvtps2ph(view(result.getIdx(), a_.vector_bytes() / 2), first, 0);
    case Primitive::pack_s16: return a_.vpackssdw(result, first, last);
    case Primitive::pack_u16: return a_.vpackusdw(result, first, last);
    case Primitive::pack_s8: return a_.vpacksswb(result, first, last);
    case Primitive::pack_u8: return a_.vpackuswb(result, first, last);
    case Primitive::interleave_low: return a_.vunpcklps(result, first, last);
    case Primitive::interleave_high: return a_.vunpckhps(result, first, last);
    case Primitive::shuffle: return a_.vshufps(result, first, last, arguments.immediate);
    case Primitive::permute: return a_.vpermps(ymm(result), ymm(first), last);
    default: throw Error(Error::Code::internal, "a primitive has no encoding");
  }
}

void Encoder::encode_memory(const Instruction& instruction, const Arguments& arguments) {
  const int bytes = instruction.bytes;
  const auto lane = static_cast<std::uint8_t>(arguments.immediate / bytes);
  const Xmm& result = view(arguments.result.getIdx(), bytes);
  const Xmm& value = view(arguments.first.getIdx(), bytes);
  const auto& place = static_cast<const Xbyak::Address&>(arguments.flexible);
  switch (instruction.primitive) {
    case Primitive::load:
      if (bytes >= 16) return a_.vmovups(result, place);
      if (bytes == 8) return a_.vmovq(result, place);
      if (bytes == 4) return a_.vmovss(result, place);
      return bytes == 2 ? a_.vpbroadcastw(result, place) : a_.vpbroadcastb(result, place);
    case Primitive::broadcast:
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
    case Primitive::prefetch_page:
      a_.lea(a_.r11, place);
      a_.or_(a_.r11, page_bytes - 1);
      return a_.prefetcht1(a_.ptr[a_.r11 + 1]);
    default: return a_.prefetcht1(place);
  }
}

}  // namespace eltjit::jit
