// The only way to include Xbyak. Renaming its namespace keeps it apart from a host's own copy.
#pragma once

#define Xbyak eltjit_xbyak  // NOLINT(readability-identifier-naming)
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>
