#include "measure/controls.hpp"

#include <fmt/core.h>
#include <sys/personality.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "launch/program.hpp"

namespace perftally::tool {
namespace {

constexpr unsigned long query_persona = 0xffffffff;

bool addresses_are_randomised(const events::Machine& machine) {
  const int persona = personality(query_persona);
  return (persona < 0 || (persona & ADDR_NO_RANDOMIZE) == 0) &&
         machine.files.read_integer("/proc/sys/kernel/randomize_va_space") != 0;
}

/// Tries to turn ASLR off in this process, since a child will have the same seccomp filter.
Result<void> check_fixed_addresses() {
  const int persona = personality(query_persona);
  if (!stop_randomising_addresses()) {
    return system_error(errno, "addresses are still randomised: personality() failed",
                        "allow that call in the container's or service's seccomp profile");
  }
  if (persona >= 0) personality(static_cast<unsigned long>(persona));
  return {};
}

std::string some_of(std::span<const std::string> names) {
  constexpr std::size_t most = 4;
  if (names.size() <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join(names.first(most), ", "), names.size() - most);
}

std::string limiting_flags(const MeasureOptions& options) {
  std::vector<std::string> flags;
  if (options.delay.count() != 0) flags.push_back(fmt::format("-D {}", options.delay.count()));
  if (!options.control.empty()) flags.emplace_back("--control");
  if (!options.inherit) flags.emplace_back("--no-inherit");
  return join(flags, " ");
}

}  // namespace

Controls controls_for(const MeasureOptions& options, Engine engine,
                      const events::Machine& machine) {
  Controls controls{.aslr = addresses_are_randomised(machine),
                    .only_in = options.only_in,
                    .limited_by = limiting_flags(options)};
  if (!options.input.empty()) controls.had_input = options.input != "/dev/null";
  if (options.counts_command()) controls.output = OutputStreams::of_this_process();
  if (!options.repeatable) return controls;

  controls.environment = fix_environment(options.command.front(), options.variables);
  if (controls.aslr) {
    const Result<void> fixed = check_fixed_addresses();
    controls.aslr = !fixed;
    if (!fixed) controls.failures.push_back({"aslr", fixed.error().message()});
  }
  controls.random_bytes_fixed = engine == Engine::soft;
  if (!controls.random_bytes_fixed) {
    controls.failures.push_back(
        {"random",
         "random bytes still differ from run to run: only the soft engine can fix them; "
         "fix: on x86-64, use --engine soft"});
  }
  return controls;
}

std::vector<Note> notes_on(const Controls& controls) {
  if (!controls.environment) return {};
  std::vector<std::string> fixed{"the environment"};
  if (!controls.aslr) fixed.emplace_back("addresses");
  if (controls.environment->fixes_hash_seeds) fixed.emplace_back("hash seeds");
  if (controls.random_bytes_fixed) fixed.emplace_back("random bytes");
  std::vector<Note> notes{{"--repeatable fixed " + join(fixed, ", "), NoteKind::repeatable_setup}};

  if (const auto& passed = controls.environment->passed; !passed.empty())
    notes.emplace_back(
        fmt::format("--repeatable passed on {}, so counts depend on that", some_of(passed)));
  if (const auto& dropped = controls.environment->dropped; !dropped.empty()) {
    notes.emplace_back(
        fmt::format("--repeatable did not pass on {}; --env NAME passes a variable on",
                    some_of(dropped)),
        NoteKind::repeatable_setup);
  }
  for (const Controls::Failure& failure : controls.failures)
    notes.emplace_back("--repeatable: " + failure.reason, failure.control == "random"
                                                              ? NoteKind::random_not_fixed
                                                              : NoteKind::general);
  return notes;
}

}  // namespace perftally::tool
