// The instructions on registers whose names do not depend on the vector's width. The legaliser keeps from
// AVX2 those that only AVX-512 has.
#include "jit/emit/encoder.hpp"

namespace eltjit::jit {
namespace {

using Xbyak::Xmm;

[[noreturn]] void refuse() { throw Error(Error::Code::internal, "a primitive has no encoding"); }

void encode_float(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  const bool is_f32 = instruction.type == Type::f32;
  switch (instruction.primitive) {
    case Primitive::add: return is_f32 ? a.vaddps(result, first, last) : a.vaddpd(result, first, last);
    case Primitive::sub: return is_f32 ? a.vsubps(result, first, last) : a.vsubpd(result, first, last);
    case Primitive::mul: return is_f32 ? a.vmulps(result, first, last) : a.vmulpd(result, first, last);
    case Primitive::div: return is_f32 ? a.vdivps(result, first, last) : a.vdivpd(result, first, last);
    case Primitive::min: return is_f32 ? a.vminps(result, first, last) : a.vminpd(result, first, last);
    case Primitive::max: return is_f32 ? a.vmaxps(result, first, last) : a.vmaxpd(result, first, last);
    case Primitive::sqrt: return is_f32 ? a.vsqrtps(result, last) : a.vsqrtpd(result, last);
    case Primitive::scale:
      return is_f32 ? a.vscalefps(result, first, last) : a.vscalefpd(result, first, last);
    default: refuse();
  }
}

void encode_integer(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  const bool is_s32 = instruction.type == Type::s32;
  switch (instruction.primitive) {
    case Primitive::add: return is_s32 ? a.vpaddd(result, first, last) : a.vpaddq(result, first, last);
    case Primitive::sub: return is_s32 ? a.vpsubd(result, first, last) : a.vpsubq(result, first, last);
    case Primitive::mul: return is_s32 ? a.vpmulld(result, first, last) : a.vpmullq(result, first, last);
    case Primitive::min: return is_s32 ? a.vpminsd(result, first, last) : a.vpminsq(result, first, last);
    case Primitive::max: return is_s32 ? a.vpmaxsd(result, first, last) : a.vpmaxsq(result, first, last);
    case Primitive::mul_low_halves: return a.vpmuludq(result, first, last);
    default: refuse();
  }
}

void encode_bytes(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  const bool is_signed = instruction.type == Type::s8;
  switch (instruction.primitive) {
    case Primitive::add: return is_signed ? a.vpaddsb(result, first, last) : a.vpaddusb(result, first, last);
    case Primitive::sub: return is_signed ? a.vpsubsb(result, first, last) : a.vpsubusb(result, first, last);
    case Primitive::min: return is_signed ? a.vpminsb(result, first, last) : a.vpminub(result, first, last);
    case Primitive::max: return is_signed ? a.vpmaxsb(result, first, last) : a.vpmaxub(result, first, last);
    default: refuse();
  }
}

void encode_shift(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, counts, count] = arguments;
  const bool is_s32 = instruction.type == Type::s32;
  const bool varies = instruction.operands[1] >= 0;
  switch (instruction.primitive) {
    case Primitive::shift_left:
      if (varies) return is_s32 ? a.vpsllvd(result, first, counts) : a.vpsllvq(result, first, counts);
      if (instruction.type == Type::s16) return a.vpsllw(result, first, count);
      return is_s32 ? a.vpslld(result, first, count) : a.vpsllq(result, first, count);
    case Primitive::shift_right:
      if (varies) return is_s32 ? a.vpsrlvd(result, first, counts) : a.vpsrlvq(result, first, counts);
      if (instruction.type == Type::s16) return a.vpsrlw(result, first, count);
      return is_s32 ? a.vpsrld(result, first, count) : a.vpsrlq(result, first, count);
    case Primitive::shift_right_signed:
      if (varies) return is_s32 ? a.vpsravd(result, first, counts) : a.vpsravq(result, first, counts);
      return is_s32 ? a.vpsrad(result, first, count) : a.vpsraq(result, first, count);
    default: return is_s32 ? a.vprold(result, first, count) : a.vprolq(result, first, count);
  }
}

constexpr int conversion(Type from, Type to) { return static_cast<int>(from) * 16 + static_cast<int>(to); }

void encode_conversion(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  using enum Type;
  const Xmm& result = arguments.result;
  const Xmm& low_half = view(result, a.vector_bytes() / 2);
  const Xbyak::Operand& value = arguments.flexible;
  switch (conversion(instruction.source, instruction.type)) {
    case conversion(f32, s32): return a.vcvtps2dq(result, value);
    case conversion(f32, s64): return a.vcvtps2qq(result, value);
    case conversion(f32, f64): return a.vcvtps2pd(result, value);
    case conversion(f32, f16): return a.vcvtps2ph(low_half, arguments.first, 0);
    case conversion(f64, f32): return a.vcvtpd2ps(low_half, value);
    case conversion(f64, s32): return a.vcvtpd2dq(low_half, value);
    case conversion(f64, s64): return a.vcvtpd2qq(result, value);
    case conversion(s32, f32): return a.vcvtdq2ps(result, value);
    case conversion(s32, f64): return a.vcvtdq2pd(result, value);
    case conversion(s32, s64): return a.vpmovsxdq(result, value);
    case conversion(s64, f32): return a.vcvtqq2ps(low_half, value);
    case conversion(s64, f64): return a.vcvtqq2pd(result, value);
    case conversion(bf16, f32): a.vpmovzxwd(result, value); return a.vpslld(result, result, 16);
    case conversion(f16, f32): return a.vcvtph2ps(result, value);
    case conversion(s16, s32): return a.vpmovsxwd(result, value);
    case conversion(u16, s32): return a.vpmovzxwd(result, value);
    case conversion(s8, s16): return a.vpmovsxbw(result, value);
    case conversion(s8, s32): return a.vpmovsxbd(result, value);
    case conversion(u8, u16): return a.vpmovzxbw(result, value);
    case conversion(u8, s32): return a.vpmovzxbd(result, value);
    default: refuse();
  }
}

void encode_pack(Assembler& a, Type type, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  switch (type) {
    case Type::s16: return a.vpackssdw(result, first, last);
    case Type::u16: return a.vpackusdw(result, first, last);
    case Type::s8: return a.vpacksswb(result, first, last);
    default: return a.vpackuswb(result, first, last);
  }
}

void encode_interleave(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  const bool is_low = instruction.primitive == Primitive::interleave_low;
  switch (size_of(instruction.type)) {
    case 1: return is_low ? a.vpunpcklbw(result, first, last) : a.vpunpckhbw(result, first, last);
    case 2: return is_low ? a.vpunpcklwd(result, first, last) : a.vpunpckhwd(result, first, last);
    case 4: return is_low ? a.vunpcklps(result, first, last) : a.vunpckhps(result, first, last);
    default: return a.vshufps(result, first, last, is_low ? 0x44 : 0xEE);
  }
}

void encode_permute(Assembler& a, Type type, const Arguments& arguments) {
  const auto& [result, indices, second, third, values, immediate] = arguments;
  switch (size_of(type)) {
    case 1: return a.vpermb(result, indices, values);
    case 2: return a.vpermw(result, indices, values);
    case 4: return a.vpermps(ymm(result), ymm(indices), values);
    default: return a.vpermpd(ymm(result), ymm(indices), values);
  }
}

}  // namespace

void encode_shared(Assembler& a, const Instruction& instruction, const Arguments& arguments) {
  const auto& [result, first, second, third, last, immediate] = arguments;
  switch (instruction.primitive) {
    case Primitive::convert: return encode_conversion(a, instruction, arguments);
    case Primitive::bit_and: return a.vandps(result, first, last);
    case Primitive::bit_or: return a.vorps(result, first, last);
    case Primitive::bit_xor: return a.vxorps(result, first, last);
    case Primitive::bit_and_not: return a.vandnps(result, first, last);
    case Primitive::shift_left:
    case Primitive::shift_right:
    case Primitive::shift_right_signed:
    case Primitive::rotate_left: return encode_shift(a, instruction, arguments);
    case Primitive::rare_use: return a.vmovaps(result, first);
    case Primitive::pack: return encode_pack(a, instruction.type, arguments);
    case Primitive::interleave_low:
    case Primitive::interleave_high: return encode_interleave(a, instruction, arguments);
    case Primitive::shuffle: return a.vshufps(result, first, last, immediate);
    case Primitive::shuffle_bytes: return a.vpshufb(result, first, last);
    case Primitive::permute: return encode_permute(a, instruction.type, arguments);
    default:
      if (is_float(instruction.type)) return encode_float(a, instruction, arguments);
      return (size_of(instruction.type) == 1 ? encode_bytes : encode_integer)(a, instruction, arguments);
  }
}

}  // namespace eltjit::jit
