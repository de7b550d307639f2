// Stacks of samples at every instruction of a small program, with every amount of skid.

#include <gmock/gmock.h>
#include <link.h>
#include <ucontext.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "base/text.hpp"
#include "events/fixtures.hpp"
#include "profile/sampling/plan.hpp"
#include "profile/sampling/skid.hpp"
#include "support/shell.hpp"

extern "C" void step_through_tree();
extern "C" const char top[];
extern "C" const char indirect[];
extern "C" const char end_of_tree[];

namespace perftally::testing {
namespace {

using sampling::CallGraph;

std::array<Moment, 100> steps;
std::size_t step_count = 0;

[[gnu::no_sanitize_address]] void note_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const auto* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* ip = reinterpret_cast<const char*>(registers[REG_RIP]);
  if (ip < +top || ip >= +end_of_tree) return;
  Moment& moment = steps[step_count++];
  moment.ip = static_cast<std::uint64_t>(registers[REG_RIP]);
  moment.sp = static_cast<std::uint64_t>(registers[REG_RSP]);
  moment.bp = static_cast<std::uint64_t>(registers[REG_RBP]);
  moment.memory_start = steps[0].sp + 64 - moment.memory.size();
  const auto* stack = reinterpret_cast<const volatile char*>(moment.memory_start);
  for (char& byte : moment.memory) byte = *stack++;
}

FakeMapping own_code() {
  FakeMapping mapping{.path = std::filesystem::read_symlink("/proc/self/exe")};
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t /*size*/, void* result) {
        auto& found = *static_cast<FakeMapping*>(result);
        for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          found.start = program->dlpi_addr + segment.p_vaddr;
          found.length = segment.p_memsz;
          found.file_offset = segment.p_offset;
        }
        return 1;
      },
      &mapping);
  return mapping;
}

class Skid : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    static std::array<char, 1 << 18> memory;  // Signal frames must not spoil the program's stack.
    const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_sigaction = note_step;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGTRAP, &action, nullptr);
    step_through_tree();
  }

  /// As `record` asks for them on Ice Lake.
  perf_event_attr attributes(const sampling::SamplingRequest& request) {
    tree.add("cpu", "type", "4");
    namespace fixtures = events::fixtures;
    const auto machine = tree.x86(fixtures::intel_cpu(fixtures::signature(6, 0x6a), 8, 4));
    return attributes_of(make_plan(request, {.threads = {1}}, machine, {}).value(), 0);
  }

  /// As `perf record -e cycles:pp --call-graph dwarf --intr-regs` does.
  perf_event_attr precise_and_unwound() {
    perf_event_attr event = attributes({.call_graph = {CallGraph::dwarf}});
    event.precise_ip = 2;
    event.sample_type |= PERF_SAMPLE_REGS_INTR;
    event.sample_regs_intr = event.sample_regs_user;
    return event;
  }

  /// How many samples had each stack, from `top` inwards.
  std::map<std::string, std::uint64_t> stacks(perf_event_attr event, Precise hardware,
                                              std::size_t most_skid) {
    event.sample_stack_user = std::min<std::uint32_t>(event.sample_stack_user, 512);
    PerfFileBuilder file{{.arch = ""}};
    file.event("cycles:pp", event);
    file.mapping(own_code());
    for (std::size_t skid = most_skid + 1; skid-- > 0;) {
      for (std::size_t at = 0; at + skid < step_count; ++at)
        file.sample(skidded_sample(event, hardware, steps[at], steps[at + skid]));
    }
    return stacks_in(file);
  }

  std::map<std::string, std::uint64_t> stacks_in(const PerfFileBuilder& file) {
    directory.write("perf.data", file.bytes());
    const Ran ran = shell(directory,
                          "perftally report --folded --symfs / | "
                          "sed -E 's/^[^;]*;(step_through_tree;)?//'");
    std::map<std::string, std::uint64_t> counts;
    for (const std::string_view line : split(trim(ran.out), '\n')) {
      const auto words = split(line, ' ');
      counts[std::string{words.at(0)}] += parse_unsigned(words.at(1)).value();
    }
    return counts;
  }

  /// With the number of instructions that each function runs.
  const std::map<std::string, std::uint64_t> truth{{"top", 9},
                                                   {"top;mid", 7},
                                                   {"top;mid;leaf", 3},
                                                   {"top;indirect", 7},
                                                   {"top;indirect;pusher", 11},
                                                   {"top;framed", 5}};

  /// Returns the share of samples whose stack is whole. The others lack outer frames, and say so.
  double expect_only_true_edges(const std::map<std::string, std::uint64_t>& found) {
    double whole = 0;
    double all = 0;
    for (const auto& [stack, samples] : found) {
      constexpr std::string_view mark = "[truncated];";
      EXPECT_TRUE(truth.contains(stack) || stack.starts_with(mark)) << stack;
      const std::string end = ';' + stack.substr(stack.starts_with(mark) ? mark.size() : 0);
      EXPECT_TRUE(std::ranges::any_of(truth, [&](const auto& real) {
        return (';' + real.first).ends_with(end);
      })) << stack;
      all += static_cast<double>(samples);
      if (truth.contains(stack)) whole += static_cast<double>(samples);
    }
    return whole / all;
  }

  events::fixtures::Tree tree;
  TempDir directory;
};

TEST_F(Skid, WithNoneEachInstructionHasItsTrueCallersWhateverItsFrame) {
  EXPECT_EQ(stacks(attributes({.call_graph = {CallGraph::frame_pointers}}), Precise::pebs, 0),
            truth);
  perf_event_attr clock = precise_and_unwound();  // perf's fallback keeps the precision.
  clock.type = PERF_TYPE_SOFTWARE;
  EXPECT_EQ(stacks(clock, Precise::pebs, 0), truth);
}

TEST_F(Skid, UnwindingPreciseSamplesStopsAtCallsThatCannotBeChecked) {
  EXPECT_EQ(stacks(precise_and_unwound(), Precise::pebs, 0),
            (std::map<std::string, std::uint64_t>{{"top", 9},
                                                  {"top;mid", 7},
                                                  {"top;mid;leaf", 3},
                                                  {"[truncated];indirect", 7},
                                                  {"[truncated];pusher", 11},
                                                  {"top;framed", 5}}));
}

TEST_F(Skid, WithoutACopyOfTheStackADirectCallStillNamesALeafsCaller) {
  perf_event_attr as_perf = attributes({.call_graph = {CallGraph::frame_pointers}});
  as_perf.sample_type &= ~std::uint64_t{PERF_SAMPLE_STACK_USER};
  EXPECT_EQ(stacks(as_perf, Precise::pebs, 0)["top;mid;leaf"], 3);
}

TEST_F(Skid, FramePointersGiveOnlyEdgesThatExist) {
  const perf_event_attr event = attributes({.call_graph = {CallGraph::frame_pointers}});
  EXPECT_GT(expect_only_true_edges(stacks(event, Precise::pebs, 20)), 0.8);
}

TEST_F(Skid, UnwindingPreciseSamplesGivesOnlyEdgesThatExist) {
  // Nothing tells where an indirect call went, and 18 of the 42 instructions lie behind one.
  EXPECT_GT(expect_only_true_edges(stacks(precise_and_unwound(), Precise::pebs, 20)), 0.5);
  EXPECT_GT(expect_only_true_edges(stacks(precise_and_unwound(), Precise::ibs, 20)), 0.3);
}

/// After an overflow and some returns, the LBR holds fewer calls than it could and still lacks
/// some.
TEST_F(Skid, AnLbrStackIsCutUnlessItReachesTheOutermostFunction) {
  PerfFileBuilder file{{.arch = ""}};
  file.event("cycles", attributes({.precise = false, .call_graph = {CallGraph::lbr}}));
  file.mapping(own_code());
  const auto address = [](const char* code) { return reinterpret_cast<std::uint64_t>(code); };
  const std::uint64_t outermost = reinterpret_cast<std::uint64_t>(step_through_tree) + 1;
  FakeSample sample{.misc = PERF_RECORD_MISC_USER, .ip = address(indirect)};
  file.sample(sample);
  sample.branches.push_back({address(top), address(indirect)});
  file.sample(sample);
  sample.branches.push_back({outermost, address(top)});
  file.sample(sample);
  EXPECT_EQ(stacks_in(file), (std::map<std::string, std::uint64_t>{{"[truncated];indirect", 1},
                                                                   {"[truncated];top;indirect", 1},
                                                                   {"top;indirect", 1}}));
}

}  // namespace
}  // namespace perftally::testing
