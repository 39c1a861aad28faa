// A host that links neither the library nor OpenMP.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

namespace {

std::ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

std::ptrdiff_t entries_in(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

bool use(void* plugin) { return reinterpret_cast<bool (*)()>(dlsym(plugin, "use_eltjit"))(); }

// Before any other test has loaded OpenMP. late_load.cpp has the case where the parent used it.
TEST(Unload, AChildThatIsFirstToLoadOpenMpHasThreads) {
  const auto load_and_use = [] {
    void* plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    _exit(plugin != nullptr && use(plugin) && entries_in("/proc/self/task") > 1 ? 0 : 1);
  };
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "only generated code uses threads";
  EXPECT_EXIT(load_and_use(), testing::ExitedWithCode(0), "");
}

TEST(Unload, LoadingStartsNoThreadAndOpensNoFile) {
  const std::ptrdiff_t threads = entries_in("/proc/self/task");
  const std::ptrdiff_t files = entries_in("/proc/self/fd");
  void* plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();
  EXPECT_EQ(entries_in("/proc/self/task"), threads);
  EXPECT_EQ(entries_in("/proc/self/fd"), files);
  dlclose(plugin);
}

TEST(Unload, InALoopLeavesNothingBehind) {
  std::ptrdiff_t mappings = 0;
  for (int round = 0; round < 40; ++round) {
    void* plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    ASSERT_TRUE(use(plugin));
    ASSERT_EQ(dlclose(plugin), 0);
    if (round == 5) mappings = mapping_count();
  }
  EXPECT_LT(mapping_count() - mappings, 20);
  EXPECT_EXIT(_exit(0), testing::ExitedWithCode(0), "") << "a fork handler was left behind";
}

// The exit status of this program is the rest of the test.
TEST(Unload, StaticDestructorsMayUseTheLibraryAtExit) {
  void* plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();
  EXPECT_TRUE(use(plugin));
}

}  // namespace
