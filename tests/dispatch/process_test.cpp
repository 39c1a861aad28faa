// Whatever changes a process for good: the environment, limits, filters and fork.
#include "dispatch/inspect.hpp"
#include "dispatch/kernel_state.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/dispatch/processes.hpp"
#include "tests/support/backends.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <omp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

namespace eltjit::test {
namespace {

void with_variable(const char* name, const char* value, const std::function<void()>& work,
                   const char* output = "") {
  in_new_process(
      [&] {
        setenv(name, value, 1);
        work();
      },
      output);
}

// From now on, this process's own mmap and mprotect end in `verdict` when they ask for all of `access`.
void forbid_pages(std::uint32_t access, std::uint32_t verdict) {
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, access),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, access, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(Environment, MaxBackendCapsTheChoice) {
  with_variable("ELTJIT_MAX_BACKEND", " Scalar", [] {
    EXPECT_EQ(adder(3).backend(), Backend::scalar);
    EXPECT_TRUE(contains(adder(3).explain(), "not avx2: ELTJIT_MAX_BACKEND is scalar"));
    EXPECT_TRUE(fails([] { adder(3, {Backend::avx2}); }, "ELTJIT_MAX_BACKEND", Error::Code::unsupported));
  });
}

TEST(Environment, CacheBytesSetsTheCapacity) {
  with_variable("ELTJIT_CACHE_BYTES", "50000", [] { EXPECT_EQ(cache_stats().capacity, 50000); });
}

TEST(Environment, TuningPicksARowInAnySpelling) {
  for (const auto& names : {std::pair{"intel-server", "intel-server"},
                            {"Intel Client", "intel-client"},
                            {"AMD_ZEN", "amd-zen"},
                            {"unknown", "unknown"}}) {
    with_variable("ELTJIT_TUNING", names.first, [&] {
      EXPECT_EQ(dispatch::system_info().tuning, names.second);
      const Kernel add = adder(threaded_size);
      EXPECT_EQ(detail::KernelAccess::state(add).target.tuning.name, names.second);
      EXPECT_TRUE(adds(add, threaded_size));
    });
  }
  with_variable("ELTJIT_TUNING", "fast",
                [] { EXPECT_TRUE(fails([] { adder(1); }, "one of intel-server, ")); });
}

TEST(Environment, ABadValueIsAnError) {
  for (const char* name : {"ELTJIT_MAX_BACKEND", "ELTJIT_CACHE_BYTES", "ELTJIT_TUNING", "ELTJIT_VERIFY"}) {
    with_variable(name, "-1", [&] { EXPECT_TRUE(fails([] { adder(1); }, name)); });
  }
}

TEST(Environment, VerboseLogsEachKernelOnce) {
  const auto ask_twice = [] { EXPECT_EQ(adder(3).backend(), adder(3).backend()); };
  with_variable("ELTJIT_VERBOSE", "1", ask_twice, "^eltjit: made eltjit_[a-z0-9]+_add_f32_3[^\n]*\n$");
  with_variable("ELTJIT_VERBOSE", "0", ask_twice, "^$");
}

TEST(Environment, VerifyFindsAPoolThatSkipsTasks) {
  with_variable("ELTJIT_VERIFY", "1", [] {
    const Kernel add = adder(threaded_size);
    EXPECT_TRUE(adds(add, threaded_size));
    if (!is_generated(add.backend())) return;  // Only generated code is cut into tasks.
    const auto lazily = [&](auto... pointers) { add.run_on([](int, auto task) { task(0); }, pointers...); };
    EXPECT_TRUE(fails([&] { adds_through(lazily, threaded_size); }, "gives 3", Error::Code::internal));
  });
}

TEST(Environment, PerfMapNamesTheCode) {
  with_variable("ELTJIT_PERF_MAP", "1", [] {
    const Kernel add = adder(3);
    const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::uintptr_t start = 0;
    std::size_t size = 0;
    std::string name;
    std::ifstream(path) >> std::hex >> start >> size >> name;
    std::filesystem::remove(path);
    EXPECT_EQ(start, reinterpret_cast<std::uintptr_t>(dispatch::machine_code(add).instructions.data()));
    EXPECT_EQ(size, dispatch::machine_code(add).instructions.size());
    EXPECT_TRUE(contains(name, "_add_f32_3"));
  });
}

TEST(ExecutableMemory, IsNeverAlsoWritable) {
  in_new_process([] {
    const std::vector<Backend> generated = generated_backends();
    forbid_pages(PROT_WRITE | PROT_EXEC, SECCOMP_RET_KILL_PROCESS);
    set_cache_capacity(50000);
    for (int size = 1; size < 50; ++size) {
      EXPECT_TRUE(adds(adder(size, {Backend::scalar}), size));
      for (const Backend backend : generated) EXPECT_TRUE(adds(adder(size, {backend}), size));
    }
  });
}

TEST(ExecutableMemory, WhereDeniedRunFallsBackAndSaysWhy) {
  in_new_process([] {
    set_cache_capacity(0);
    const Kernel earlier = adder(4);
    adder(5);  // Leaves a page to reuse.
    forbid_pages(PROT_EXEC, SECCOMP_RET_ERRNO | EACCES);
    const Kernel add = adder(9);
    EXPECT_EQ(add.backend(), Backend::scalar);
    EXPECT_TRUE(adds(add, 9));
    EXPECT_TRUE(contains(add.explain(), "denied executable memory"));
    EXPECT_TRUE(fails([&] { add.function<void, void, void>(); }, "denied", Error::Code::unsupported));
    EXPECT_TRUE(adds(earlier, 4));
  });
}

TEST(Limits, AFallbackForWantOfAddressSpaceIsNotKept) {
  in_new_process([] {
    rlimit before{};
    getrlimit(RLIMIT_AS, &before);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit tight{pages * 4096 + (4 << 20), before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    const Kernel add = adder(9);
    setrlimit(RLIMIT_AS, &before);
    EXPECT_TRUE(contains(add.explain(), "no memory for code"));
    EXPECT_TRUE(adds(add, 9));
    EXPECT_EQ(adder(9).backend(), adder(10).backend());
  });
}

TEST(Fork, AfterAThreadedRunBothSidesGoOn) {
  in_new_process([] {
    omp_set_num_threads(many_threads);
    for (const Backend backend : backends()) {
      const Kernel add = adder(threaded_size, {backend});
      const auto goes_on = [&](int size) {
        return adds(add, threaded_size) && adds(adder(size, {backend}), size);
      };
      EXPECT_TRUE(adds(add, threaded_size));
      EXPECT_TRUE(succeeds_in_child(
          [&] { return goes_on(threaded_size + 1) && succeeds_in_child([&] { return goes_on(7); }); }));
      EXPECT_TRUE(goes_on(threaded_size + 2));
    }
  });
}

TEST(Fork, AChildDoesNotWriteOverItsParentsCode) {
  const EmptyCache cache(0);
  std::optional<Kernel> add = adder(100);
  EXPECT_TRUE(succeeds_in_child([&] {
    add.reset();
    return adds(adder(1), 1);
  }));
  EXPECT_TRUE(adds(*add, 100));
}

TEST(Fork, WhileOtherThreadsGenerateAndHit) {
  const EmptyCache cache(200 << 10);
  const std::vector<Backend> all = backends();
  const auto goes_on = [&](int size) {
    return std::ranges::all_of(all, [&](Backend backend) { return adds(adder(size, {backend}), size); });
  };
  std::vector<std::jthread> threads;
  for (const int shapes : {1, 500, 500}) {
    threads.emplace_back([&, shapes](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i) ASSERT_TRUE(goes_on(1 + i % shapes));
    });
  }
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(succeeds_in_child([&] {
      set_cache_capacity(0);
      return goes_on(1) && goes_on(1000 + i);
    }));
  }
}

}  // namespace
}  // namespace eltjit::test
