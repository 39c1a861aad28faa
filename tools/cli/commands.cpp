#include "tools/cli/commands.hpp"

#include "bench/harness/comparison.hpp"
#include "bench/harness/geometry.hpp"
#include "core/errors.hpp"
#include "core/names.hpp"
#include "dispatch/execute.hpp"
#include "dispatch/inspect.hpp"
#include "dispatch/verify.hpp"
#include "tools/cli/disassemble.hpp"
#include "tools/cli/neighbours.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <bit>
#include <cstring>

namespace eltjit::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(Format format, const Json& report, const std::string& text) {
  fmt::print("{}\n", format == Format::json ? report.dump(2) : text);
}

Json list_of(const std::vector<NamedTensor>& tensors) {
  Json list = Json::array();
  for (const auto& [name, desc, outside] : tensors) {
    Json dims = Json::array();
    for (const std::int64_t extent : desc.dims())
      dims.push_back(extent < 0 ? Json(core::text_of(extent)) : Json(extent));
    list.push_back({{"name", name}, {"type", core::name_of(desc.type())}, {"dims", dims}});
  }
  return list;
}

// What the reports of check, bench and explain begin with.
Json report_on(const Job& job, const Kernel& kernel) {
  return {{"backend", core::name_of(kernel.backend())},
          {"threads", job.threads},
          {"inputs", list_of(job.request().inputs)},
          {"outputs", list_of(job.request().outputs)}};
}

// Such as "x, y -> z".
std::string arguments_of(const Request& request) {
  const auto joined = [](const std::vector<NamedTensor>& tensors) {
    std::string names;
    for (const NamedTensor& tensor : tensors) names += (names.empty() ? "" : ", ") + tensor.name;
    return names;
  };
  return joined(request.inputs) + " -> " + joined(request.outputs);
}

// The constant problem for the job's extents.
core::Problem resolve_and_bind(const Job& job, const Request& request) {
  core::Problem problem = core::resolve(request.program, job.options);
  const auto needed = static_cast<std::size_t>(std::bit_width(problem.slots));
  if (needed == 0 && !job.extents.empty())
    core::reject("--extents: no tensor has a run-time extent, such as d0");
  if (job.extents.size() != needed) {
    core::reject("--extents must give a value for each run-time extent up to d", needed - 1, ", but gives ",
                 job.extents.size());
  }
  if (needed == 0) return problem;
  for (const auto* tensors : {&request.inputs, &request.outputs}) {
    for (const auto& [name, desc, outside] : *tensors) {
      try {
        desc.bind(job.extents);
      } catch (const Error& error) {
        core::fail(error.code(), "--extents: in ", name, ", ", error.what());
      }
    }
  }
  return core::bind(problem, job.extents.data());
}

// Refuses tensors that would only get the process killed.
core::Problem resolve_within_memory(const Job& job) {
  core::Problem problem = resolve_and_bind(job, job.request());
  // The scalar backend's results and tolerances, or oneDNN's temporaries, come on top of the tensors.
  constexpr double gib = 1 << 30;
  double needed = 0;
  for (const core::Tensor& tensor : problem.tensors) {
    needed +=
        static_cast<double>(tensor.bytes) * (tensor.is_written() ? 2 + 4 / core::size_of(tensor.type) : 1);
  }
  const auto present = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (needed > present) {
    throw Error(Error::Code::out_of_memory,
                fmt::format("this needs about {:.0f} GiB, and this machine has {:.0f}; explain needs none",
                            needed / gib, present / gib));
  }
  return problem;
}

bench::Placements placements_of(const Job& job) {
  bench::Placements placements;
  for (int i = 0; i < std::ssize(job.request().inputs); ++i) placements[i].positive = job.positive;
  return placements;
}

// Returns why oneDNN takes no part, if it does not.
std::string add_onednn(const Job& job, bench::Comparison& comparison) {
  bench::OneDnnOptions options;
  if (job.backward) {
    options.backward = {resolve_and_bind(job, job.forward), job.backward->differentiated};
  }
  const std::size_t before = comparison.contenders().size();
  try {
    comparison.add_onednn(options);
  } catch (const std::exception& error) {
    return error.what();
  }
  return comparison.contenders().size() == before ? "the benchmark knows no way for it to do this problem"
                                                  : "";
}

// Returns how many.
std::size_t add_neighbours(const Job& job, bench::Comparison& comparison) {
  if (comparison.kernel().backend() > Backend::avx2) core::reject("--search: a fallback has no schedule");
  const auto through = job.threads == 1 ? bench::through_pointer : bench::through_run;
  std::size_t count = 0;
  for (const auto& [step, kernel] : neighbours_of(comparison.kernel(), job.request().program, job.options))
    comparison.add(fmt::format("step {}", ++count), step, through(kernel, comparison.kernel_arguments()));
  return count;
}

}  // namespace

bool check(const Job& job) {
  const core::Problem problem = resolve_within_memory(job);
  const Kernel kernel = compile(job.request().program, job.options);
  const bench::Buffers buffers(problem, placements_of(job));
  bench::Arguments arguments = buffers.arguments(problem);
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!problem.tensors[i].is_written()) continue;
    // So that padding which was not written does not pass for zeros.
    std::memset(static_cast<std::byte*>(arguments[i]) + problem.tensors[i].first_byte, 0x7f,
                problem.tensors[i].bytes);
    elements += bench::count_of(problem.tensors[i].dims, problem.tensors[i].rank_in(problem.rank));
  }
  if (!job.extents.empty()) arguments.push_back(detail::untyped(job.extents.data()));
  const detail::KernelState& state = detail::KernelAccess::state(kernel);
  state.signature.check_addresses(arguments.data());
  if (state.checker) dispatch::check_inputs(state, arguments.data(), nullptr);

  std::string difference;
  try {
    const bench::ThreadCount threads(job.threads);
    dispatch::run_and_verify(state, arguments.data(), nullptr);
  } catch (const Error& error) {
    if (error.code() != Error::Code::internal) throw;
    difference = error.what();
  }

  Json report = report_on(job, kernel);
  report.update({{"ok", difference.empty()}, {"elements", elements}, {"difference", difference}});
  print(job.format, report,
        difference.empty()
            ? fmt::format("ok: {} agrees with the scalar backend on {} elements ({})",
                          core::name_of(kernel.backend()), elements, arguments_of(job.request()))
            : fmt::format("FAILED: {} ({})", difference, arguments_of(job.request())));
  return difference.empty();
}

void benchmark(const Job& job) {
  const core::Problem problem = resolve_within_memory(job);
  if (bench::count_of(problem.dims, problem.rank) == 0) core::reject("the space is empty: nothing to time");
  bench::Comparison comparison(job.request().program, job.options, job.threads, placements_of(job),
                               job.extents);
  const std::string no_onednn = add_onednn(job, comparison);
  comparison.add_limit();
  const std::size_t neighbours = job.searches ? add_neighbours(job, comparison) : 0;
  std::vector<bench::Figure> figures = comparison.measure();
  std::ranges::sort(std::span(figures).last(neighbours), {}, &bench::Figure::ratio);

  constexpr const char* line = "\n{:<12}{:>10}{:>8}{:>9}{:>10}  {}";
  const std::int64_t bytes = bench::bytes_moved(problem);
  std::string text = fmt::format("{}: {} bytes a call, {} thread{}", arguments_of(job.request()), bytes,
                                 job.threads, job.threads == 1 ? "" : "s");
  text += fmt::format(line, "", "time", "spread", "GB/s", "/ eltjit", "runs");
  Json timings = Json::array();
  for (const bench::Figure& figure : figures) {
    Json& row =
        timings.emplace_back(Json{{"name", figure.name}, {"runs", figure.detail}, {"seconds", nullptr}});
    if (figure.median == 0) {
      text += fmt::format(line, figure.name, "-", "-", "-", "-", figure.detail + " (too slow to time)");
      continue;
    }
    const double speed = static_cast<double>(bytes) / figure.median * 1e-9;
    row.update({{"seconds", figure.median}, {"spread", figure.spread}, {"gb_per_second", speed}});
    text += fmt::format(line, figure.name, bench::time_text(figure.median),
                        fmt::format("{:.0f}%", 100 * figure.spread), fmt::format("{:.1f}", speed),
                        fmt::format("{:.2f}", figure.ratio), figure.detail);
  }

  Json report = report_on(job, comparison.kernel());
  report.update({{"bytes", bytes}, {"timings", timings}});
  if (!no_onednn.empty()) {
    report["onednn_left_out"] = no_onednn;
    text += "\noneDNN is left out: " + no_onednn;
  }
  print(job.format, report, text);
}

void explain(const Job& job) {
  const bench::ThreadCount threads(job.threads_are_given ? job.threads : dispatch::system_info().threads);
  const Kernel kernel = compile(job.request().program, job.options);
  const bool is_generated = kernel.backend() == Backend::avx512 || kernel.backend() == Backend::avx2;
  const std::string plan = kernel.explain();
  std::vector<std::string> lines;
  if (is_generated) lines = disassemble(dispatch::machine_code(kernel).instructions);

  Json report = report_on(job, kernel);
  report.update({{"plan", plan}, {"disassembly", lines}});
  print(job.format, report,
        fmt::format("arguments: {}\n{}\n{}", arguments_of(job.request()), plan, fmt::join(lines, "\n")));
}

void info(Format format) {
  const dispatch::SystemInfo system = dispatch::system_info();
  const Json report{{"eltjit", ELTJIT_VERSION},
                    {"xbyak", system.xbyak_version},
                    {"onednn", system.onednn_version},
                    {"vendor", system.vendor},
                    {"family", system.family},
                    {"model", system.model},
                    {"cpu_features", system.cpu_features},
                    {"l1_bytes", system.l1_bytes},
                    {"l2_bytes", system.l2_bytes},
                    {"last_cache_bytes", system.last_cache_bytes},
                    {"last_cache_sharers", system.last_cache_sharers},
                    {"last_cache_share", system.last_cache_share},
                    {"tuning", system.tuning},
                    {"backend", core::name_of(system.backend)},
                    {"threads", system.threads}};
  std::vector<std::string> lines;
  for (const auto& item : report.items()) {
    const Json& value = item.value();
    lines.push_back(
        fmt::format("{:<20}{}", item.key(), value.is_string() ? value.get<std::string>() : value.dump()));
  }
  print(format, report, fmt::format("{}", fmt::join(lines, "\n")));
}

}  // namespace eltjit::cli
