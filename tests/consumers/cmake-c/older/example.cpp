// A user of the C API whose own C++ is older.
#include <eltjit/eltjit.h>

static_assert(__cplusplus < 201703L, "the package raised the standard");

int main() { return eltjit_set_cache_capacity(0); }
