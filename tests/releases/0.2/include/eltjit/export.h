#ifndef ELTJIT_EXPORT_H
#define ELTJIT_EXPORT_H

/// Marks what the shared library exports. Everything else in it is hidden.
#define ELTJIT_API __attribute__((visibility("default")))

#endif
