#include "commands/record/record.hpp"

#include <linux/perf_event.h>
#include <poll.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "launch/child.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

using sampling::CallGraph;

Result<std::uint64_t> frequency(std::string_view text) {
  if (text == "max") return sampling::highest_frequency;
  const auto number = whole_number(text, 1, INT32_MAX);
  PERFTALLY_TRY(number);
  return static_cast<std::uint64_t>(*number);
}

Result<std::uint64_t> registers(std::string_view text) { return sampling::parse_registers(text); }

std::vector<CliFlag> sample_flags(sampling::SamplingRequest& request) {
  return {
      {'c', "count", "N", "take a sample every N events; for a clock, nanoseconds",
       store_number(request.period, 1, INT64_MAX)},
      {'F', "freq", "HZ", "take about so many a second, or `max` (default: 4000)",
       store_parsed(request.frequency, frequency)},
      {0, "no-precise", nullptr, "use PEBS or IBS only for events with p or P",
       set(request.precise, false)},
      {'g', "callers", nullptr, "record call graphs, by frame pointers",
       [&request](const std::string&) {
         CallGraph::Method& method = request.call_graph.method;
         if (method == CallGraph::none) method = CallGraph::frame_pointers;
         return Result<void>{};
       }},
      {0, "call-graph", "HOW", "by fp, lbr, or dwarf[,BYTES] of copied stack",
       store_parsed(request.call_graph, sampling::parse_call_graph)},
      {0, "user-regs", "[=LIST]", "record user-mode registers, such as ip,ax (default: all)",
       store_parsed(request.user_registers, registers)},
      {'I', "intr-regs", "[=LIST]", "the same, in whichever mode the CPU was",
       store_parsed(request.interrupt_registers, registers)},
      {'d', "data", nullptr, "record data addresses, and where the data came from",
       set(request.address)},
      {'W', "weight", nullptr, "record latencies", set(request.latency)},
      {'b', "branch-any", nullptr, "record the last branches",
       [&request](const std::string&) {
         request.branches |= PERF_SAMPLE_BRANCH_ANY;
         return Result<void>{};
       }},
      {'j', "branch-filter", "KINDS", "only these, such as any_call,u",
       store_parsed(request.branches, sampling::parse_branch_filter)},
      {0, "sample-cpu", nullptr, "record each sample's CPU", set(request.cpu)},
      {'k', "clockid", "CLOCK", "the clock of the samples' times (default: monotonic)",
       store_parsed(request.clock, sampling::parse_clock)},
      {'m', "mmap-pages", "SIZE", "each ring buffer's pages, or its size, such as 8M",
       store_parsed(request.ring_pages, sampling::parse_ring_pages)},
  };
}

std::vector<CliFlag> run_flags(MeasureOptions& run) {
  CliFlag cpus = cpus_flag(run.cpus);
  cpus.help = "sample all that runs on these CPUs, such as 0-3,8";
  return {
      {'p', "pid", "PIDS", "sample these processes, until they or COMMAND end",
       process_list(run.processes)},
      {'t', "tid", "TIDS", "sample these threads alone", thread_list(run.threads)},
      {'i', "no-inherit", nullptr, "leave out the threads and processes that it starts",
       set(run.inherit, false)},
      {'a', "all-cpus", nullptr, "sample all that runs on every CPU", set(run.all_cpus)},
      cpus,
      {'D', "delay", "MS", "start sampling after this long; -1 waits for --control",
       store_number(run.delay, -1, INT32_MAX)},
      {0, "control", "fifo:CTL[,ACK]", "obey `enable` and `disable`; also fd:CTL[,ACK]",
       store(run.control)},
      {0, "timeout", "MS", "stop sampling after this long, and end the command",
       store_number(run.timeout, 1, INT32_MAX)},
  };
}

Syntax syntax_of(EventFlags& events, RecordOptions& options, bool& quiet) {
  Syntax syntax{
      .command = "record",
      .operands = " [--] COMMAND...",
      .summary =
          "Samples a command and its children, running processes or whole CPUs into perf.data. "
          "Exits with the command's status.",
      .flags = {events.events_flag(), events.event_dir_flag()},
      .wraps_command = true};
  std::vector<CliFlag>& flags = syntax.flags;
  flags.front().help = "what to sample (default: cycles); {a,b}:S reads b at each sample of a";
  std::ranges::move(sample_flags(options.request), std::back_inserter(flags));
  std::ranges::move(run_flags(options.run), std::back_inserter(flags));
  flags.push_back({'o', "output", "FILE", "write there, not to perf.data; - is standard output",
                   store(options.output)});
  flags.push_back({'q', "quiet", nullptr, "print nothing but errors", set(quiet)});
  return syntax;
}

/// As in perf, the register flags take a value only if it is attached. A bare flag means "all".
std::vector<char*> with_default_registers(std::span<char*> arguments) {
  static char all_user[] = "--user-regs=all";
  static char all_interrupt[] = "--intr-regs=all";
  std::vector<char*> words{arguments.begin(), arguments.end()};
  for (char*& word : words) {
    const std::string_view given = word;
    if (given == "--user-regs") word = all_user;
    if (given == "--intr-regs" || given == "-I") word = all_interrupt;
  }
  return words;
}

/// Standard error may be a stalled pipe too. Returns false if it is and we must stop at once.
bool prepare_to_print(bool told_to_stop) {
  constexpr int patience_ms = 1000;
  pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&room, 1, patience_ms) != 0) return true;
  if (told_to_stop) return false;
  sigset_t stops;  // The recording is complete, so these signals may now end the process.
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, signal);
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
  return true;
}

Result<int> record(std::span<char*> arguments) {
  EventFlags events;
  RecordOptions options;
  bool quiet = false;
  std::vector<char*> words = with_default_registers(arguments);
  const auto command = parse(syntax_of(events, options, quiet), words);
  PERFTALLY_TRY(command);
  if (!*command) return 0;
  const std::span<char*> as_given = arguments.last((*command)->size());
  options.run.command.assign(as_given.begin(), as_given.end());
  options.request.events = events.events;
  options.request.event_dir = events.event_dir;

  const RecordOutcome outcome = record(options);
  const bool prints = prepare_to_print(outcome.told_to_stop);
  if (prints && outcome.report && !quiet) {
    // The samples are already saved, so a failure to print the summary is ignored.
    static_cast<void>(
        os::write_all(STDERR_FILENO, summary(*outcome.report, options.output), "the summary"));
  }
  if (prints && outcome.error) fail(*outcome.error);
  if (outcome.stopped_from_keyboard) ProcessState::die_of_interrupt();
  return outcome.exit_status;
}

}  // namespace

int record_command(std::span<char*> arguments) {
  return exit_status_of(record(arguments), exit_own_failure);
}

}  // namespace perftally::tool
