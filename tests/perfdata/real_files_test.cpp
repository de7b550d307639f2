// The reader on files that perf and simpleperf wrote: the corpus's, and some made on the spot.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"
#include "os/descriptor.hpp"
#include "os/files/file_tree.hpp"
#include "perfdata/transcript.hpp"
#include "support/shell.hpp"

namespace perftally::perfdata {
namespace {

using namespace perftally::testing;

std::string in_corpus(std::string_view name) {
  return fmt::format("{}/perf-data/{}", corpus(), name);
}

/// From the lines of `perf evlist -v`.
std::vector<std::string> names_by_perf(std::string_view listing) {
  std::vector<std::string> names;
  for (const std::string_view line : split(listing, '\n')) {
    if (line.find("sample_type: ") != std::string::npos) {
      names.emplace_back(line.substr(0, line.find(": ")));
    }
  }
  return names;
}

TEST(PerfDataCorpus, EveryFileGivesTheCountsAndNamesOfTheManifest) {
  SKIP_WITHOUT_CORPUS();
  const std::string manifest = os::read_file(in_corpus("manifest.tsv")).value();
  const auto lines = split(trim(manifest), '\n');
  const auto columns = split(lines.at(0), '\t');
  EXPECT_EQ(lines.size(), 1U + 30U);
  for (const std::string_view line : std::span{lines}.subspan(1)) {
    const auto cell = [&](std::string_view column) {
      return split(line, '\t').at(std::ranges::find(columns, column) - columns.begin());
    };
    const std::string file{cell("file")};
    SCOPED_TRACE(file);
    const Transcript all{Reader::open(in_corpus(file))};
    EXPECT_EQ(all.error + all.warnings, "");
    EXPECT_EQ(std::to_string(all.times.size()), cell("samples_record_walk"));
    EXPECT_EQ(std::to_string(all.summary.exact_samples), cell("exact_ip_samples"));
    EXPECT_TRUE(std::ranges::is_sorted(all.times));
    EXPECT_EQ(all.recording.arch.empty() ? "-" : all.recording.arch, cell("arch"));
    EXPECT_EQ(join(all.event_names(), " "), cell("events"));
    const auto listing =
        os::read_file(in_corpus("expected/" + file.substr(0, file.rfind('.')) + ".txt"));
    // In this one, perf evlist printed its own names before the recorded ones had come.
    if (listing && file != "pipe-group-skylakex.data") {
      EXPECT_EQ(all.event_names(), names_by_perf(*listing));
    }
  }
}

TEST(PerfDataCorpus, LossesAndThrottlesAddUp) {
  SKIP_WITHOUT_CORPUS();
  const auto summary = [](auto name) { return Transcript{Reader::open(in_corpus(name))}.summary; };
  EXPECT_EQ(summary("lbr-lost-simpleperf.data").lost, 461U);
  EXPECT_EQ(summary("pebs-lost-samples-haswell.data").lost, 2U);
  EXPECT_EQ(summary("arm64-dwarf-simpleperf.data").throttles, 4U);
}

TEST(PerfDataCorpus, FilesThatAreCutAnywhereGiveMoreAndMoreSamples) {
  SKIP_WITHOUT_CORPUS();
  for (const char* name : {"attr136-zstd-pebs-dwarf-alderlake.data", "intel-pt-skylake.data",
                           "pipe-zstd2-pebs-dwarf-cometlake.data"}) {
    const std::string file = os::read_file(in_corpus(name)).value();
    std::uint64_t samples = 0;
    for (std::size_t size = 4001; size < file.size(); size += 2002) {
      const Transcript all{Reader::open(std::as_bytes(std::span{file}).first(size))};
      ASSERT_TRUE(all.summary.cut_off && all.summary.samples >= samples)
          << name << " at " << size << ": " << all.error;
      samples = all.summary.samples;
    }
    EXPECT_GT(samples, 0U);
  }
}

/// Reads `path` as "-", from a pipe.
Transcript piped(const std::string& path) {
  const os::Descriptor saved{dup(STDIN_FILENO)};
  FILE* cat = popen(("cat '" + path + "'").c_str(), "r");
  dup2(fileno(cat), STDIN_FILENO);
  Transcript all{Reader::open("-")};
  dup2(saved.get(), STDIN_FILENO);
  pclose(cat);
  return all;
}

TEST(PerfDataFromPerf, EveryFormHasTheSamplesThatPerfScriptFinds) {
  SKIP_UNLESS_COUNTING();
  const TempDir directory;
  if (shell(directory, "perf version").status != 0) GTEST_SKIP() << "perf is not installed";
  const Ran ran = shell(directory, R"(
    set -e
    record() { perf record -qN --no-bpf-event -B -e page-faults:u -c 1 "$@" sh -c 'ls; ls' ; }
    record -o file -g >/dev/null &
    record -o packed -z --call-graph dwarf,512 >/dev/null &
    record -o parts --threads >/dev/null &
    perf record -q --no-bpf-event -e page-faults:u -c 1 -o - true | cat >pipe
    wait
    for name in file packed parts pipe; do perf script -G -F tid -i $name | wc -l >$name.count; done)");
  ASSERT_EQ(ran.status, 0) << ran;
  for (const std::string name : {"file", "packed", "parts", "pipe"}) {
    SCOPED_TRACE(name);
    const Transcript all{Reader::open(directory / name)};
    EXPECT_EQ(all.error + all.warnings, "");
    EXPECT_GT(all.summary.samples, 10U);
    EXPECT_EQ(fmt::format("{}\n", all.summary.samples), directory.read(name + ".count"));
    EXPECT_EQ(all.event_names(), std::vector<std::string>{"page-faults:u"});
    if (name != "parts") {
      EXPECT_EQ(piped(directory / name).lines, all.lines);
    }
  }
}

}  // namespace
}  // namespace perftally::perfdata
