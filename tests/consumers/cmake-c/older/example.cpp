// A user of the C API whose own C++ is older.
#include <eltjit/eltjit.h>

#ifdef STANDARD
static_assert(__cplusplus == STANDARD, "the package raised the standard");
#endif

int main() { return eltjit_set_cache_capacity(0); }
