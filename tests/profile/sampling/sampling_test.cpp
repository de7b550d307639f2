// Sampling on CPUs that no machine at hand has, against a model of the kernel; and the writer.

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "commands/record/recorded.hpp"
#include "events/fixtures.hpp"
#include "perfdata/writing/writer.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/sampling/description.hpp"
#include "profile/sampling/record_counts.hpp"
#include "profile/sampling/sampling_kernel.hpp"

namespace perftally::sampling {
namespace {

using namespace events::fixtures;
using perfdata::put;
using perftally::testing::Recorded;
using perftally::testing::SamplingKernel;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr unsigned ax = 0;
constexpr unsigned ip = 8;
constexpr std::uint64_t ax_and_ip = 1 << ax | 1 << ip;

class Sampling : public ::testing::Test {
 protected:
  Sampling() { tree.write("sys/devices/system/cpu/online", "0-3"); }

  void on_intel(unsigned model = 0x6a) {
    tree.add("cpu", "type", "4");
    tree.add("cpu", "caps/max_precise", "3");
    tree.add("cpu", "format/event", "config:0-7");
    tree.add("cpu", "format/umask", "config:8-15");
    tree.add("cpu", "format/ldlat", "config1:0-15");
    tree.add("cpu", "events/topdown-retiring", "event=0x00,umask=0x80");
    tree.add("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    machine = tree.x86(intel_cpu(signature(6, model), 8, 4));
  }

  void on_hybrid() {
    tree.add("cpu_core", "type", "4");
    tree.add("cpu_core", "cpus", "0-1");
    tree.add("cpu_atom", "type", "10");
    tree.add("cpu_atom", "cpus", "2-3");
    machine = tree.x86(hybrid_dump());
  }

  void on_amd() {
    tree.add("cpu", "type", "4");
    tree.add("ibs_op", "type", "11");
    machine = tree.x86(amd_cpu(0x19, 0x61));
    kernel.refuse = [](const perf_event_attr& event, int) {
      const bool filters = event.exclude_kernel || event.exclude_user || event.exclude_hv;
      if (event.precise_ip > 2) return EOPNOTSUPP;
      return event.precise_ip > 0 && (event.exclude_guest || (filters && event.config2 == 0))
                 ? EINVAL
                 : 0;
    };
  }

  /// The attributes of the first event, as the kernel got them.
  perf_event_attr open(const SamplingRequest& request) {
    session.emplace(SamplingSession::open(request, target, kernel, machine).value());
    return kernel.events.at(session->events().front().descriptor.get()).attributes;
  }
  std::string failure(const SamplingRequest& request) {
    const auto opened = SamplingSession::open(request, target, kernel, machine);
    return opened ? "it opened" : opened.error().message();
  }
  [[nodiscard]] const std::vector<std::string>& notes() const { return session->plan().notes; }

  /// "NAME@CPU" for each descriptor, with a plus before the members of a group.
  [[nodiscard]] std::string layout() const {
    std::vector<std::string> words;
    for (const OpenedEvent& event : session->events()) {
      words.push_back(fmt::format("{}{}@{}",
                                  kernel.events.at(event.descriptor.get()).leader >= 0 ? "+" : "",
                                  session->plan().events[event.event].name, event.cpu));
    }
    return join(words, " ");
  }

  Tree tree;
  events::Machine machine;
  SamplingKernel kernel;
  SamplingTarget target{.threads = {42}};
  std::optional<SamplingSession> session;
};

TEST_F(Sampling, TakesTheBestPrecisionAndStepsDownWithANote) {
  on_intel();
  EXPECT_EQ(open({}).precise_ip, 3);
  EXPECT_THAT(notes(), IsEmpty());
  EXPECT_EQ(open({.events = "cycles:p"}).precise_ip, 1);
  EXPECT_EQ(open({.precise = false}).precise_ip, 0);
  EXPECT_EQ(open({.events = "cycles,instructions"}).precise_ip, 2);
  EXPECT_THAT(notes(), IsEmpty());

  unsigned most = 2;
  kernel.refuse = [&](const perf_event_attr& event, int) {
    return event.precise_ip > most ? EOPNOTSUPP : 0;
  };
  EXPECT_EQ(open({}).precise_ip, 2);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("precision 2 of 3")));
  most = 0;
  EXPECT_EQ(open({.events = "cycles:pp", .user_registers = ax_and_ip}).sample_regs_intr, 0);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("cycles:pp is not precise")));
  EXPECT_THAT(failure({.events = "mem-loads"}), HasSubstr("needs PEBS"));
}

TEST_F(Sampling, NothingOfOursStandsInTheWayOfLargePebs) {
  on_intel();
  const std::uint64_t all = parse_registers("all", "x86_64").value();
  EXPECT_TRUE(SamplingKernel::allows_large_pebs(open({.period = 10'007})));
  EXPECT_TRUE(SamplingKernel::allows_large_pebs(open({.events = "cycles:u,mem-loads:u",
                                                      .period = 10'007,
                                                      .user_registers = all,
                                                      .address = true,
                                                      .latency = true,
                                                      .cpu = true})));
  EXPECT_FALSE(SamplingKernel::allows_large_pebs(open({.frequency = 1000})));
  EXPECT_TRUE(open({.frequency = 1000}).use_clockid);
}

TEST_F(Sampling, APreciseEventWithUserRegistersAsksForTheInterruptsOnEveryKernel) {
  on_intel();
  for (const bool is_old : {false, true}) {
    kernel.is_old = is_old;
    const perf_event_attr event =
        open({.user_registers = ax_and_ip, .interrupt_registers = 2, .latency = true});
    EXPECT_EQ(event.precise_ip, 3);
    EXPECT_NE(event.sample_type & PERF_SAMPLE_REGS_INTR, 0);
    EXPECT_EQ(event.sample_regs_intr, ax_and_ip | 2);
    EXPECT_EQ(event.sample_type & PERF_SAMPLE_WEIGHT_TYPE,
              is_old ? PERF_SAMPLE_WEIGHT : PERF_SAMPLE_WEIGHT_STRUCT);
  }
}

TEST_F(Sampling, SapphireRapidsGetsItsAuxiliaryLeader) {
  tree.add("cpu", "events/mem-loads-aux", "event=0x03,umask=0x82");
  on_intel(0x8f);
  kernel.refuse = [&](const perf_event_attr& event, int leader) {
    const bool led = leader >= 0 && kernel.events[leader].attributes.config == 0x8203;
    return event.config == 0x01cd && (event.sample_type & PERF_SAMPLE_DATA_SRC) && !led ? ENODATA
                                                                                        : 0;
  };
  EXPECT_EQ(open({.events = "cpu/mem-loads,ldlat=30/", .address = true}).sample_period, 0);
  EXPECT_EQ(layout(), "cpu/mem-loads-aux/@-1 +cpu/mem-loads,ldlat=30/@-1");
  EXPECT_EQ(attributes_of(session->plan(), 1).config1, 30);
  EXPECT_EQ(attributes_of(session->plan(), 1).precise_ip, 3);
  open({.events = "{mem-loads-aux,mem-loads}:S", .address = true});
  EXPECT_EQ(layout(), "mem-loads-aux@-1 +mem-loads@-1");
  EXPECT_NE(attributes_of(session->plan(), 1).sample_type & PERF_SAMPLE_READ, 0);
}

TEST_F(Sampling, WarnsWhereTopdownCanLoseAnOverflowBesidePebs) {
  const auto warns = [&](const char* release, const char* events) {
    tree.write("proc/sys/kernel/osrelease", release);
    on_intel();
    open({.events = events});
    return ::testing::Value(notes(), ::testing::Contains(HasSubstr("lose an overflow")));
  };
  const char* both = "{cpu/umask=0x4/,cycles,cpu/umask=0x80/}:S";
  EXPECT_TRUE(warns("6.12.0", both));
  EXPECT_FALSE(warns("6.15.0", both));
  EXPECT_FALSE(warns("6.12.0", "cycles"));
}

TEST_F(Sampling, IbsIsUsedWithinItsLimits) {
  on_amd();
  const perf_event_attr event = open({.period = 100'003});
  EXPECT_EQ(event.precise_ip, 2);
  EXPECT_EQ(event.sample_period, 100'000);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("sixteens")));
  EXPECT_EQ(open({.events = "instructions"}).precise_ip, 0);

  kernel.allows_kernel_mode = false;
  EXPECT_EQ(open({.period = 100'003}).sample_period, 100'003);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("kernel mode is not sampled"),
                                   HasSubstr("cycles:u is not precise")));
  tree.add("ibs_op", "format/swfilt", "config2:0");
  EXPECT_EQ(open({}).config2, 1);
  EXPECT_EQ(session->plan().mechanism(session->plan().events[0]), "IBS");
}

TEST_F(Sampling, IbsIsNotChosenWhereItWouldSpoilTheRest) {
  on_amd();
  EXPECT_EQ(open({.events = "{cycles,instructions}:S", .period = 1009}).precise_ip, 0);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("IBS cannot join a group")));
  EXPECT_EQ(open({.events = "{cycles,page-faults}:S"}).precise_ip, 2);
  EXPECT_EQ(open({.branches = PERF_SAMPLE_BRANCH_ANY}).precise_ip, 0);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("IBS has no branch stack")));
  EXPECT_EQ(open({.events = "cycles,rc1"}).precise_ip, 2);
  EXPECT_THAT(notes(), ElementsAre(::testing::StartsWith("rc1 is not precise")));
  EXPECT_EQ(open({.events = "cycles,rc1:p"}).precise_ip, 0);
  EXPECT_EQ(attributes_of(session->plan(), 1).precise_ip, 1);
}

TEST_F(Sampling, StacksThatAreUnwoundArePreciseOnlyWhereTheEventNeedsThat) {
  on_intel();
  EXPECT_EQ(open({.call_graph = {CallGraph::dwarf}}).precise_ip, 0);
  EXPECT_EQ(open({.events = "cycles:P", .call_graph = {CallGraph::dwarf}}).precise_ip, 0);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("--call-graph fp")));
  EXPECT_EQ(open({.events = "mem-loads:pp", .call_graph = {CallGraph::dwarf}}).precise_ip, 2);
  on_amd();
  EXPECT_EQ(open({.call_graph = {CallGraph::frame_pointers}}).precise_ip, 2);
  EXPECT_EQ(open({.call_graph = {CallGraph::dwarf}}).precise_ip, 0);
  EXPECT_EQ(open({.events = "cycles:pp", .call_graph = {CallGraph::dwarf}}).precise_ip, 0);
}

TEST_F(Sampling, WhatAHypervisorOffersIsTriedBeforeItIsTrusted) {
  on_intel();
  machine.under_hypervisor = true;
  EXPECT_EQ(open({}).precise_ip, 3);
  kernel.delivered_precision = 0;
  EXPECT_EQ(open({}).precise_ip, 0);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("delivers none")));
  EXPECT_THAT(failure({.events = "mem-loads"}), HasSubstr("delivers none"));
  kernel.delivered_precision = -1;
  EXPECT_EQ(open({}).type, PERF_TYPE_SOFTWARE);
}

TEST_F(Sampling, AHostWithAMediatedPmuIsAskedToLeaveGuestsOut) {
  on_intel();
  kernel.refuse = [](const perf_event_attr& event, int) {
    return event.exclude_guest ? 0 : EOPNOTSUPP;
  };
  EXPECT_EQ(open({.precise = false}).type, PERF_TYPE_HARDWARE);
  EXPECT_TRUE(attributes_of(session->plan(), 0).exclude_guest);
}

TEST_F(Sampling, AnIbsPmuNeedsNoTerms) {
  on_amd();
  EXPECT_EQ(open({.events = "ibs_op//"}).type, 11);
  EXPECT_EQ(open({.events = "ibs_op/period=1009/"}).sample_period, 1008);
  EXPECT_THAT(failure({.events = "cpu//"}), HasSubstr("names no event"));
}

TEST_F(Sampling, FramePointersOnArmComeWithTheLinkRegister) {
  on_intel();
  EXPECT_EQ(open({.call_graph = {CallGraph::frame_pointers}}).sample_regs_user, 0);
  machine.arch = "aarch64";
  EXPECT_EQ(open({.call_graph = {CallGraph::frame_pointers}}).sample_regs_user,
            parse_registers("lr", "aarch64").value());
  EXPECT_EQ(open({}).sample_regs_user, 0);
}

TEST_F(Sampling, EachTypeOfCoreGetsItsOwnGroup) {
  on_hybrid();
  target = {.cpus = {1, 2}};
  open({.events = "{cycles,page-faults}:S"});
  EXPECT_THAT(layout(),
              ::testing::StartsWith(
                  "cpu_core/cycles/@1 +page-faults@1 cpu_atom/cycles/@2 +page-faults@2 dummy"));
  EXPECT_EQ(attributes_of(session->plan(), 2).config >> PERF_PMU_TYPE_SHIFT, 10);

  target = {.cpus = {0}};
  EXPECT_THAT(failure({.events = "cpu_atom/cycles/"}), HasSubstr("not of the type"));
  // Mappings that are made on the other cores must not be missed.
  target = {.threads = {42}, .inherit = perf_event::Inherit::threads_and_processes};
  open({.events = "cpu_atom/cycles/"});
  EXPECT_EQ(layout(),
            "cpu_atom/cycles/@2 cpu_atom/cycles/@3 dummy:u@0 dummy:u@1 dummy:u@2 dummy:u@3");
  EXPECT_EQ(session->descriptors().size(), 4);  // Each ring can wake us.
}

TEST_F(Sampling, OnlyTheGroupsMarkedSAreReadWithSamples) {
  on_intel();
  target.inherit = perf_event::Inherit::threads_and_processes;
  EXPECT_TRUE(open({.events = "{cycles,branches},{instructions,page-faults}:uS"}).inherit);
  const auto samples = [&](std::size_t i) { return attributes_of(session->plan(), i).freq == 1; };
  EXPECT_THAT((std::vector{samples(0), samples(1), samples(2), samples(3)}),
              ElementsAre(true, true, true, false));
  kernel.is_old = true;
  EXPECT_FALSE(open({.events = "cycles:S"}).inherit);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("needs Linux 6.12")));
}

TEST_F(Sampling, TheClockStandsInForAPmuThatCannotSample) {
  on_intel();
  kernel.refuse = [](const perf_event_attr& event, int) {
    return event.type != PERF_TYPE_SOFTWARE && event.sample_period != 0 ? EOPNOTSUPP : 0;
  };
  EXPECT_EQ(open({.events = "cycles:up,branches", .period = 50'000}).type, PERF_TYPE_SOFTWARE);
  EXPECT_EQ(layout(), "cpu-clock:u@-1");
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("in place of cycles:up, so the period is in nano"),
                                   HasSubstr("branches cannot be sampled")));
  EXPECT_THAT(failure({.events = "branches"}), HasSubstr("takes no such samples"));
}

TEST_F(Sampling, BranchStacksAreAskedForAsPerfDoes) {
  on_intel();
  EXPECT_EQ(open({.branches = parse_branch_filter("u").value()}).branch_sample_type,
            PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  EXPECT_NE(
      open({.call_graph = {CallGraph::lbr}}).branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK, 0);
  kernel.refuse = [](const perf_event_attr& event, int) {
    return (event.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0 ? EOPNOTSUPP : 0;
  };
  EXPECT_THAT(failure({.branches = PERF_SAMPLE_BRANCH_ANY}), HasSubstr("no branch stack"));
}

TEST_F(Sampling, AUserWhoMayNotSeeTheKernelStillGetsCallGraphs) {
  on_intel();
  kernel.allows_kernel_mode = false;
  open({.events = "{cycles,page-faults}:S", .call_graph = {CallGraph::frame_pointers}});
  EXPECT_EQ(layout(), "cycles:u@-1 +page-faults:u@-1");
}

TEST_F(Sampling, TheFrequencyKeepsToTheKernelsLimit) {
  on_intel();
  tree.write("proc/sys/kernel/perf_event_max_sample_rate", "2500");
  EXPECT_EQ(open({.frequency = highest_frequency}).sample_freq, 2500);
  EXPECT_THAT(notes(), IsEmpty());
  EXPECT_EQ(open({.frequency = 10'000}).sample_freq, 2500);
  EXPECT_THAT(notes(), ElementsAre(HasSubstr("2,500 Hz")));
}

TEST_F(Sampling, RingsShrinkTogetherWhenLockedMemoryIsShort) {
  on_intel();
  target = {.cpus = {0, 1, 2, 3}};
  kernel.locked_pages = 100;
  open({.events = "cycles,branches", .ring_pages = 64});
  EXPECT_EQ(kernel.locked_pages, 100 - 4 * 17);
  EXPECT_THAT(notes(), Contains(HasSubstr("locked memory is short")));
  kernel.locked_pages = 7;
  EXPECT_THAT(failure({}), HasSubstr("ulimit -l"));
}

/// Samples of a program whose ax is three times its ip. All of a batch get the interrupt's user
/// registers, but for the ip, unless the kernel is one that takes them from the PEBS record.
std::string pebs_batch(const perf_event_attr& event, std::uint64_t first, bool stale) {
  constexpr std::uint64_t size = 29;
  std::string records;
  for (std::uint64_t at = first; at < first + size; ++at) {
    constexpr std::uint64_t abi = PERF_SAMPLE_REGS_ABI_64;
    std::string body;
    put(body, at, 42, 42, /*time*/ at, abi, 3 * (stale ? first + size : at), at);
    if ((event.sample_type & PERF_SAMPLE_REGS_INTR) != 0) put(body, abi, 3 * at, at);
    perfdata::put_record(records, PERF_RECORD_SAMPLE,
                         PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, body);
  }
  return records;
}

class LargePebs : public Sampling {
 protected:
  /// Enough batches for the ring's end to cut a record after each of its words.
  Recorded record(bool stale, bool with_interrupt_registers) {
    on_intel();
    perf_event_attr event =
        open({.events = "cycles:u", .period = 1009, .user_registers = ax_and_ip});
    EXPECT_TRUE(SamplingKernel::allows_large_pebs(event));
    perfdata::FileDescription description = describe(*session, machine);
    if (!with_interrupt_registers) {  // As another recorder would ask.
      event.sample_type &= ~std::uint64_t{PERF_SAMPLE_REGS_INTR};
      event.sample_regs_intr = 0;
      description.recording.events[0].attributes = event;
    }
    auto writer = perfdata::Writer::open(tree / "perf.data").value();
    writer.begin(description).value();
    writer.publish().value();
    for (std::uint64_t batch = 0; batch < 40; ++batch) {
      kernel.deliver(pebs_batch(event, 1000 * (batch + 1), stale));
      std::string records;
      session->drain(records);
      counts.add(records);
      writer.append(records).value();
    }
    writer.finish(std::vector<perfdata::BuildId>{{"/app", "id"}}).value();
    EXPECT_EQ(kernel.rings.back().control.data_tail, kernel.rings.back().control.data_head);
    return Recorded{tree / "perf.data"};
  }

  RecordCounts counts;
};

TEST_F(LargePebs, EachSampleHasItsOwnRegistersWhetherOrNotTheKernelsAreStale) {
  for (const bool stale : {true, false}) {
    const Recorded file = record(stale, true);
    ASSERT_EQ(file.samples.size(), 40 * 29);
    for (const Recorded::Sample& sample : file.samples) {
      ASSERT_EQ(sample.user_registers.at(ip), sample.ip);
      ASSERT_EQ(sample.user_registers.at(ax), 3 * sample.ip);
    }
    EXPECT_THAT(file.summary.warnings, IsEmpty());
    EXPECT_EQ(file.recording.build_ids.at(0).bytes, "id");
  }
  EXPECT_EQ(counts.exact_samples, 2 * 40 * 29);
}

TEST_F(LargePebs, WithoutInterruptRegistersOnlyStaleOnesGetAWarning) {
  EXPECT_EQ(record(true, false).summary.warnings.size(), 1);
  EXPECT_THAT(record(false, false).summary.warnings, IsEmpty());
}

TEST_F(LargePebs, AFileThatCannotGrowKeepsItsWholeRecordsAndItsNames) {
  on_intel();
  const perf_event_attr event = open({.period = 1009, .user_registers = ax_and_ip});
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (rlim_t room = 0; room < 400; room += 7) {
    auto writer = perfdata::Writer::open(tree / "perf.data").value();
    writer.begin(describe(*session, machine)).value();
    writer.publish().value();
    struct stat status {};
    stat((tree / "perf.data").c_str(), &status);
    const rlimit limited{static_cast<rlim_t>(status.st_size) + room, original.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limited);
    const auto appended = writer.append(pebs_batch(event, 1, false));
    setrlimit(RLIMIT_FSIZE, &original);

    EXPECT_FALSE(appended);
    const Recorded file{tree / "perf.data"};
    EXPECT_EQ(file.samples.size(), room / 80);
    EXPECT_EQ(file.recording.events.at(0).name, "cycles");
    EXPECT_FALSE(file.summary.cut_off);
  }
  std::signal(SIGXFSZ, handler);
}

TEST(RecordCounts, CountsLossesAndThrottling) {
  std::string records;
  perfdata::RecordSynthesizer{records, PERF_SAMPLE_TID}.add_lost(1, 20);
  std::string three;
  put(three, std::uint64_t{3});
  perfdata::put_record(records, PERF_RECORD_LOST_SAMPLES, 0, three);
  perfdata::put_record(records, PERF_RECORD_THROTTLE, 0, std::string(24, '\0'));
  RecordCounts counts;
  counts.add(records);
  EXPECT_EQ(counts.lost(), 23);
  EXPECT_EQ(counts.throttles, 1);
}

}  // namespace
}  // namespace perftally::sampling
