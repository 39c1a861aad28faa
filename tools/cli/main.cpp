// The eltjit command. docs/cli.md is its manual.
#include "core/errors.hpp"
#include "core/names.hpp"
#include "tools/cli/commands.hpp"

#include <CLI/CLI.hpp>

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <map>
#include <system_error>

namespace eltjit::cli {
namespace {

constexpr int exit_difference = 1;
constexpr int exit_mistake = 2;

const std::map<std::string, Accuracy> accuracies{
    {"accurate", Accuracy::accurate}, {"fast", Accuracy::fast}, {"native", Accuracy::native}};
const std::map<std::string, Ties> tie_rules{
    {"first", Ties::first}, {"second", Ties::second}, {"split", Ties::split}};

struct Arguments {
  std::string expression;
  std::vector<std::string> tensors;
  std::optional<std::string> backend;
  std::string accuracy = "accurate";
  std::string ties = "first";
  std::vector<std::string> gradient;
  std::optional<std::string> extents;
  std::optional<int> threads;
  bool positive = false;
  bool search = false;
  bool json = false;

  Format format() const { return json ? Format::json : Format::text; }
};

CLI::App* add_command(CLI::App& app, const char* name, const char* description, Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_flag("--json", arguments.json, "Print the result as JSON");
  return command;
}

CLI::App* add_problem(CLI::App* command, Arguments& arguments) {
  command->add_option("expression", arguments.expression, "Assignments, such as 't = x * y; z = tanh(t)'")
      ->required();
  command->add_option("tensors", arguments.tensors,
                      "Each as NAME=TYPE:DIMS[:TAG or :STRIDES][@AXIS][.VIEW(...)]");
  command->add_option("-e,--extents", arguments.extents,
                      "The values of the run-time extents d0, d1, ..., such as 8,512");
  command->add_option("-b,--backend", arguments.backend, "avx512, avx2, onednn or scalar; default: the best");
  command->add_option("-t,--threads", arguments.threads, "The most threads to use; default: 1")
      ->check(CLI::Range(1, 1024));
  command->add_option("-a,--accuracy", arguments.accuracy, "Of the transcendental functions")
      ->transform(CLI::IsMember(accuracies, CLI::ignore_case))
      ->capture_default_str();
  command
      ->add_option("-g,--gradient", arguments.gradient,
                   "Take the backward kernel, for inputs such as x,y or all")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("--ties", arguments.ties, "Which of equal extremes gets the gradient")
      ->transform(CLI::IsMember(tie_rules, CLI::ignore_case))
      ->capture_default_str();
  command->add_flag("--positive", arguments.positive, "Use only positive inputs, as log and sqrt want");
  return command;
}

Job job_of(const Arguments& arguments) {
  Job job;
  job.forward = parse_request(arguments.expression, arguments.tensors);
  if (!arguments.gradient.empty()) job.backward = gradient_of(job.forward, arguments.gradient);
  if (arguments.extents) job.extents = parse_extents(*arguments.extents);
  if (arguments.backend) {
    job.options.backend = core::backend_named(*arguments.backend);
    if (!job.options.backend) {
      core::reject("--backend: '", *arguments.backend, "' is none of avx512, avx2, onednn and scalar");
    }
  }
  job.options.accuracy = accuracies.at(arguments.accuracy);
  job.options.ties = tie_rules.at(arguments.ties);
  job.threads = arguments.threads.value_or(1);
  job.threads_are_given = arguments.threads.has_value();
  job.positive = arguments.positive;
  job.searches = arguments.search;
  job.format = arguments.format();
  return job;
}

int run(int argc, char** argv) {
  CLI::App app("Try an elementwise problem without writing code.", "eltjit");
  app.footer("Example:\n  eltjit check 'z = tanh(x * y)' x=f32:2x24x5x5:nChw16c y=f32:2x24:nc");
  app.set_version_flag("--version", ELTJIT_VERSION);
  app.require_subcommand(0, 1);
  Arguments arguments;
  const CLI::App* checking = add_problem(
      add_command(app, "check", "Compare the kernel with the scalar backend", arguments), arguments);
  CLI::App* timing = add_problem(
      add_command(app, "bench", "Time it beside oneDNN and the copy limit", arguments), arguments);
  timing->add_flag("--search", arguments.search,
                   "Also time the schedules next to the one that the rules choose");
  const CLI::App* explaining =
      add_problem(add_command(app, "explain", "Show its plan and its disassembly", arguments), arguments);
  const CLI::App* informing =
      add_command(app, "info", "Show CPU features, the backend and versions", arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_mistake;
  }

  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_mistake;
  }
  if (informing->parsed()) {
    info(arguments.format());
    return 0;
  }
  const Job job = job_of(arguments);
  if (timing->parsed()) benchmark(job);
  if (explaining->parsed()) explain(job);
  return checking->parsed() && !check(job) ? exit_difference : 0;
}

}  // namespace
}  // namespace eltjit::cli

int main(int argc, char** argv) {
  try {
    const int status = eltjit::cli::run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  } catch (const std::exception& error) {
    std::cerr << "eltjit: " << error.what() << '\n';
    return eltjit::cli::exit_mistake;
  }
}
