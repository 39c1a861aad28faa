// For tests that change a process for good.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <iostream>

namespace eltjit::test {

// Runs the test binary again up to here, so that `work` meets an unused library. `output` matches its stderr.
inline void in_new_process(const std::function<void()>& work, const char* output = "") {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto work_and_exit = [&] {
    alarm(120);
    work();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(work_and_exit(), testing::ExitedWithCode(0), output);
}

inline bool succeeds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace eltjit::test
