// Sampling on a real PMU driver, and with root's rights.

#include "lab/lab.hpp"
#include "commands/record/recorded.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;

constexpr std::uint64_t period = 30'011;

/// In the lab a cycle is an instruction, so a sample's number tells what x1 must be.
void expect_progress(const Recorded& file, std::size_t samples) {
  std::uint64_t number = 0;
  for (const Recorded::Sample& sample : file.samples) {
    if (file.names.at(sample.tid) != "progress") continue;
    EXPECT_EQ(sample.user_registers.at(1), (++number * period - 1) / 3);
    EXPECT_EQ(sample.user_registers.at(32), sample.ip);
  }
  EXPECT_EQ(number, samples);
}

/// A whole CPU's cycles include others', which shift the samples wherever the program is preempted.
void expect_steps(const Recorded& file) {
  std::vector<std::uint64_t> rounds;
  for (const Recorded::Sample& sample : file.samples) {
    const auto name = file.names.find(sample.tid);
    if (name != file.names.end() && name->second == "progress") {
      rounds.push_back(sample.user_registers.at(1));
    }
  }
  EXPECT_NEAR(static_cast<double>(rounds.size()), 100, 3);
  std::size_t whole_periods = 0;
  for (std::size_t i = 1; i < rounds.size(); ++i) {
    const std::uint64_t step = rounds[i] - rounds[i - 1];
    whole_periods += step == period / 3 || step == period / 3 + 1;
  }
  EXPECT_GE(whole_periods, 94);
}

TEST(LabRecord, SamplesComeAtEachPeriodWithTheirOwnRegisters) {
  const TempDir files;
  const std::string guest = "$SOURCE/tests/commands/record/guest";
  files.write(
      "archive",
      lab("--cc " + guest + "/progress.S --add " + guest + "/record.sh", ". ./record.sh").out);
  ASSERT_EQ(shell(files, "tar xf archive").status, 0);
  const auto lines = [&](const char* name) {
    return static_cast<std::size_t>(std::ranges::count(files.read(name), '\n'));
  };

  constexpr std::size_t samples = 3'000'006 / period;
  expect_progress(Recorded{files / "own.data"}, samples);
  EXPECT_EQ(lines("own.perf"), samples);
  EXPECT_THAT(files.read("own.txt"), HasSubstr("cycles:u is not precise"));
  expect_steps(Recorded{files / "all.data"});

  const Recorded group{files / "group.data"};
  expect_progress(group, samples);
  for (std::size_t i = 0; i < group.samples.size(); ++i) {
    EXPECT_THAT(group.samples[i].counts,
                ::testing::ElementsAre((i + 1) * period, (i + 1) * period));
  }
  EXPECT_EQ(lines("group.perf"), 2 * samples);

  const Recorded full{files / "full.data"};
  EXPECT_GT(full.samples.size(), 10);
  expect_progress(full, lines("full.perf"));
  EXPECT_THAT(files.read("full.txt"), AllOf(HasSubstr("No space left"), HasSubstr("status 125")));

  const Recorded kernel{files / "kernel.data"};
  EXPECT_THAT(kernel.build_ids, AllOf(Contains(Key(::testing::StartsWith("[kernel.kallsyms]"))),
                                      Contains(Key("[virtio_console]"))));
  EXPECT_THAT(files.read("kernel.perf"), ::testing::ContainsRegex("kallsyms] +\\[k] [a-z_]{8}"));
  EXPECT_THAT(files.read("tracepoint.perf"), HasSubstr("filename=./progress"));
  EXPECT_THAT(files.read("throttled.txt"), HasSubstr("throttled"));
  EXPECT_THAT(files.read("denied.txt"), HasSubstr("perf_event_paranoid is 3"));
  EXPECT_THAT(files.read("nobody.txt"), AllOf(HasSubstr("kernel mode is not sampled"),
                                              HasSubstr("each ring buffer has 512 KiB")));
  EXPECT_EQ(Recorded{files / "nobody.data"}.samples.size(), samples);
  EXPECT_THAT(files.read("immovable.txt"), ::testing::ContainsRegex("cannot keep.*cannot keep"));
  EXPECT_EQ(files.read("left.txt"), "kept\nkept.old\nnew\nold\nkept\nkept.old\nnew\nold\n");
}

}  // namespace
}  // namespace perftally::testing
