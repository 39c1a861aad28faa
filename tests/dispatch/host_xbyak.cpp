// A host's own Xbyak. This macro changes nearly every inline function in it.
#define XBYAK_NO_EXCEPTION
#include <xbyak/xbyak.h>

bool hosts_xbyak_works() {
  Xbyak::CodeGenerator code(4096, Xbyak::DontSetProtectRWE);
  code.mov(code.eax, 42);
  code.ret();
  code.setProtectModeRE();
  const bool runs = code.getCode<int (*)()>()() == 42;
  code.setProtectModeRW();
  code.align(3);  // This copy records a mistake, where the library's would throw.
  return runs && Xbyak::GetError() != 0;
}
