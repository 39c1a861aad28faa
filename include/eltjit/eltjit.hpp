// eltjit: machine code for elementwise tensor operations, generated at run time.
#pragma once

#include <eltjit/desc.hpp>
#include <eltjit/error.hpp>
#include <eltjit/kernel.hpp>
#include <eltjit/program.hpp>
