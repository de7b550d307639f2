#include "measure/engine_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "counting/prepare.hpp"
#include "engines/direct/task/direct_run.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/image.hpp"
#include "engines/soft/run_notes.hpp"
#include "launch/environment/path_search.hpp"
#include "launch/program.hpp"

namespace perftally::tool {
namespace {

std::string quoted_for_shell(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view{"%+,-./:=@_"}.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string{word};
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string{c};
  return quoted + '\'';
}

std::string command_line_of(pid_t id) {
  const auto text = os::read_file(fmt::format("/proc/{}/cmdline", id), 4096);
  if (!text || text->empty()) return "COMMAND";
  std::vector<std::string> words;
  const std::size_t size = text->size() - (text->back() == '\0' ? 1 : 0);
  for (const std::string_view word : split({text->data(), size}, '\0'))
    words.push_back(quoted_for_shell(word));
  return join(words, " ");
}

Error cannot_attach(const MeasureOptions& options, const events::Plan& plan) {
  std::vector<std::string> names;
  for (const events::Event& event : plan.events) {
    if (soft::tally_index(event)) names.push_back(event.name);
  }
  const pid_t id = (options.processes.empty() ? options.threads : options.processes).front();
  return {Errc::unsupported, "the soft engine counts only a program that it launches",
          fmt::format("perftally stat --engine soft -e {} -- {}",
                      names.empty() ? "instructions" : quoted_for_shell(join(names, ",")),
                      command_line_of(id))};
}

/// For `auto`, where only the soft engine can count some of the events.
Result<EngineChoice> choose_without_hardware(const MeasureOptions& options,
                                             const events::Plan& plan,
                                             const events::Machine& machine) {
  if (options.attaches()) return EngineChoice{.note = cannot_attach(options, plan).message()};

  const translator::ExecCheck verdict =
      translator::inspect(locate(options.command.front()).c_str());
  if (is_refused(verdict)) {
    Error refusal = soft::refusal(verdict);
    // The command is worth running natively only if the kernel has something to count.
    if (std::ranges::none_of(plan.events, soft::stays_with_kernel)) return refusal;
    return EngineChoice{.note = std::move(refusal.cause)};
  }
  auto ledger = soft::LedgerFile::create();
  if (!ledger) return EngineChoice{.note = ledger.error().message()};
  return EngineChoice{std::move(*ledger),
                      fmt::format("the soft engine counted user mode, since {}",
                                  why_no_usable_pmu(machine, os::Kernel::host()))};
}

}  // namespace

Result<EngineChoice> choose_for_run(const MeasureOptions& options, const events::Plan& plan,
                                    const events::Machine& machine) {
  if (options.metered()) return EngineChoice{};
  if (options.engine == Engine::direct) return EngineChoice{.direct_cpu = cpu_for_command(machine)};
  if (options.engine == Engine::soft) {
    if (options.attaches()) return cannot_attach(options, plan);
    auto ledger = soft::LedgerFile::create();
    PERFTALLY_TRY(ledger);
    return EngineChoice{std::move(*ledger)};
  }
  if (options.needs_soft && !soft::image().empty())
    return choose_without_hardware(options, plan, machine);
  return EngineChoice{};
}

}  // namespace perftally::tool
