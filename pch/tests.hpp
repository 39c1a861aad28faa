// Precompiled for the test programs that have many files.
#include "pch/standard.hpp"

#include <gtest/gtest.h>

#include <random>
