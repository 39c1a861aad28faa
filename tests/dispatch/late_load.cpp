// A host that uses OpenMP, forks, and only then loads the plugin that is its argument, as Python's workers
// do.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

namespace {

bool loads_and_runs(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  return plugin != nullptr && reinterpret_cast<bool (*)()>(dlsym(plugin, "use_eltjit"))();
}

int fail(const char* what) {
  std::fprintf(stderr, "%s\n", what);
  return 1;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  ++threads;
  if (threads != 2) return fail("OpenMP gave no team");

  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(loads_and_runs(argv[1]) ? 0 : 1);
  }
  int status = -1;
  if (waitpid(child, &status, 0) != child || status != 0) return fail("the child hung or failed");

  if (!loads_and_runs(argv[1])) return fail("the parent failed");
  const bool has_grown = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) > threads;
  return has_grown || !__builtin_cpu_supports("avx2") ? 0 : fail("the parent was denied its threads");
}
