// stat's system-wide modes on a real kernel and PMU driver, on both engines that have them.

#include "base/text.hpp"
#include "lab/lab.hpp"
#include "support/saved.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// What a guest's script printed, under the names that it gave with `part NAME`.
class Parts {
 public:
  /// In the script, `count FLAGS` is stat on the engine, and `save NAME FLAGS` prints its result.
  Parts(const std::string& options, const std::string& engine, const std::string& script) {
    const Ran ran = lab(options + " --cc \"$G/workload.c\"", "engine=" + engine + R"(
        groups=/sys/fs/cgroup
        echo +cpu >$groups/cgroup.subtree_control
        mkdir $groups/a $groups/b $groups/b/inner $groups/idle
        part() { echo "== $1"; }
        count() { perftally stat --engine $engine "$@"; }
        save() { part $1; shift; count -o /dev/null --save /dev/stdout "$@"; }
        )" + script);
    std::string* text = &parts_[""];
    for (const std::string_view line : split(ran.out, '\n')) {
      if (line.starts_with("== ")) {
        text = &parts_[std::string{line.substr(3)}];
      } else {
        text->append(line).push_back('\n');
      }
    }
  }

  [[nodiscard]] const std::string& text(const std::string& name) const { return parts_.at(name); }
  [[nodiscard]] json saved(const std::string& name) const { return json::parse(text(name)); }

 private:
  std::map<std::string, std::string> parts_;
};

std::vector<json> rows_with(const json& saved, const std::string& key, const json& wanted) {
  std::vector<json> rows;
  for (const json& one : saved.at("counts")) {
    if (one.at(key) == wanted) rows.push_back(one);
  }
  return rows;
}

void expect_length(const json& count, double instructions) {
  ASSERT_TRUE(count.at("value").is_number()) << count;
  EXPECT_NEAR(count.at("value"), instructions, instructions / 1000) << count;
  EXPECT_EQ(count.at("status"), "counted") << count;
  EXPECT_EQ(count.at("flags"), json::array()) << count;
}

void expect_known_lengths(const json& saved, const std::string& engine) {
  expect_length(find(saved["counts"], "cgroup", "a"), 20e6);
  expect_length(find(saved["counts"], "cgroup", "b"), 40e6);
  expect_length(find(saved["counts"], "cgroup", "b/inner"), 10e6);
  expect_length(find(saved["counts"], "cgroup", "idle"), 0);
  expect_length(saved["total"]["counts"][0], 60e6);
  EXPECT_EQ(saved["counts"][0]["engine"], engine);
}

/// The rows whose `key` is `gone` end early, and those where it is `kept` are none the worse.
void expect_only_its_rows_end(const json& saved, const std::string& key, const json& gone,
                              const json& kept) {
  const std::vector<json> ended = rows_with(saved, key, gone);
  const std::vector<json> lasted = rows_with(saved, key, kept);
  ASSERT_FALSE(ended.empty());
  ASSERT_GT(lasted.size(), ended.size() + 1);
  EXPECT_EQ(lasted.back()["interval_end_ns"], saved["counts"].back()["interval_end_ns"]);
  for (const json& count : lasted) EXPECT_EQ(count["status"], "counted") << count;
  EXPECT_EQ(sum(saved, "instructions:u"), value(saved["total"], "instructions:u"));
}

struct IntervalRow {
  double end_ns = 0;
  std::optional<double> value;
  double percent_running = 0;
  std::string remark;
};

std::map<std::string, std::vector<IntervalRow>> intervals_by_event(const std::string& csv) {
  std::map<std::string, std::vector<IntervalRow>> events;
  for (const std::string_view line : split(trim(csv), '\n')) {
    const auto fields = split(line, ',');
    events[std::string{fields.at(3)}].push_back(
        {parse_double(fields[0]).value_or(0) * 1e9, parse_double(fields[1]),
         parse_double(fields.at(5)).value_or(-1), std::string{fields.at(7)}});
  }
  return events;
}

void expect_possible_and_on_time(const std::vector<IntervalRow>& rows) {
  ASSERT_GE(rows.size(), 1000);
  // A row is stamped after all counters were read, which takes a little more or less each time.
  constexpr double reading_jitter_ns = 50e3;
  std::size_t scaled = 0;
  std::size_t missed = 0;
  for (std::size_t index = 0; index < 1000; ++index) {
    const IntervalRow& row = rows[index];
    const double length_ns = row.end_ns - (index == 0 ? 0 : rows[index - 1].end_ns);
    ASSERT_NEAR(row.end_ns, 10e6 * static_cast<double>(index + 1), 2e6);
    ASSERT_LE(row.value.value_or(0), length_ns + reading_jitter_ns) << "interval " << index;
    ASSERT_EQ(row.value.has_value(), row.percent_running > 0) << "interval " << index;
    ASSERT_EQ(row.value.has_value(), row.remark.find("unavailable") == std::string::npos);
    scaled += row.value && row.percent_running < 100 ? 1 : 0;
    missed += row.value ? 0 : 1;
  }
  EXPECT_GT(scaled, 100);
  EXPECT_GT(missed, 10);
}

class LabSystemWide : public ::testing::TestWithParam<std::string> {};

TEST_P(LabSystemWide, CgroupsReadTheirOwnInstructions) {
  const Parts parts{"", GetParam(), R"(
      save known -a -e instructions:u --for-each-cgroup 'a,b.*,idle' -- sh -c \
        './workload a 1 20000 & ./workload b 1 30000 & ./workload b/inner 1 10000; wait'
      save mixed -e cpu-clock,instructions:u,cs --for-each-cgroup a ./workload a 1000 10 200
      save grouped -e '{instructions:u,cs},page-faults' --for-each-cgroup a ./workload a 1000 10 200
      save alone -e instructions:u --for-each-cgroup a ./workload a 1000 10 200
      save repeated -e instructions:u --for-each-cgroup a,b -r 2 ./workload a 1 10000
      save delayed -e instructions:u --for-each-cgroup a -D 500 ./workload a 2 10000 1000000
      save command -e instructions:u ./workload a 1 200000
      save vanished -e instructions:u --for-each-cgroup a,idle -I 100 -- sh -c \
        "./workload idle 1 1000; sleep 0.25; rmdir $groups/idle; ./workload a 4 1000 100000"
      save late -e instructions:u --for-each-cgroup 'a,late.*' -- sh -c \
        "mkdir $groups/late; ./workload late 2 10000 2000000"
      part interrupted
      timeout -s INT 1 perftally stat --engine $engine -a 2>&1
      part unmatched
      count --for-each-cgroup nothing true 2>&1 || echo "status $?"
      part unprivileged
      su nobody -c "perftally stat --engine $engine -a true" 2>&1 || echo "status $?")"};
  const bool bpf = GetParam() == "bpf";

  expect_known_lengths(parts.saved("known"), GetParam());
  for (const char* name : {"mixed", "grouped"}) {
    const json saved = parts.saved(name);
    expect_length(row(saved, "instructions:u"),
                  static_cast<double>(value(parts.saved("alone"), "instructions:u")));
    EXPECT_NEAR(row(saved, "cs")["value"], 1000, 10) << name;
    for (const json& count : saved["counts"]) EXPECT_EQ(count["status"], "counted") << count;
  }
  const json repeated = find(parts.saved("repeated")["counts"], "cgroup", "a");
  expect_length(repeated, 10e6);
  EXPECT_EQ(repeated["runs"].size(), 2);
  expect_length(parts.saved("delayed")["counts"][0], 10e6);
  expect_length(parts.saved("command")["counts"][0], 200e6);
  expect_only_its_rows_end(parts.saved("vanished"), "cgroup", "idle", "a");
  EXPECT_THAT(parts.saved("vanished")["notes"].dump(), HasSubstr("cgroup idle vanished"));

  const json late = find(parts.saved("late")["counts"], "cgroup", "late");
  EXPECT_NEAR(late["value"], bpf ? 20e6 : 10e6, 20e3);
  EXPECT_EQ(late["flags"], bpf ? json::array() : json::array({"partial"}));

  EXPECT_THAT(parts.text("interrupted"),
              AllOf(HasSubstr("cpu-clock"), HasSubstr("1.00 CPUs, busy or idle")));
  EXPECT_THAT(parts.text("unmatched"),
              HasSubstr(bpf ? "note: no cgroup matched 'nothing'" : "status 125"));
  EXPECT_THAT(parts.text("unprivileged"),
              AllOf(HasSubstr("fix:"), HasSubstr(bpf ? "CAP_BPF" : "perf_event_paranoid"),
                    HasSubstr("status 125")));
}

TEST_P(LabSystemWide, WhatTheKernelGetsWrongOrHidesIsFlagged) {
  const Parts parts{"", GetParam(), R"(
      for event in instructions cycles r08 r11; do all="$all -e $event:u,$event:k,$event:uk"; done
      save alone -e instructions:u --for-each-cgroup a ./workload a 1000 10 200
      # Events take turns only if the kernel's timer, 4 ms into a slice, finds the cgroup running.
      save turns $all --for-each-cgroup a ./workload a 100 3000 200
      save brief -e instructions:u --for-each-cgroup 'a,job.*' -- sh -c \
        "mkdir -p $groups/new/job; ./workload new/job 1 10000; rmdir $groups/new/job $groups/new"
      perf stat -o /dev/null -a -e cs -G b -- sh -c ': >counting; exec sleep 1000' &
      until [ -e counting ]; do sleep 0.1; done
      save beside -e instructions:u --for-each-cgroup a ./workload a 1000 10 200)"};
  const json turns = parts.saved("turns");
  for (const json& count : turns["counts"]) {
    EXPECT_EQ(count["status"], "scaled") << count;
    EXPECT_EQ(count["flags"], json::array()) << count;
  }
  const json beside = row(parts.saved("beside"), "instructions:u");
  const json brief = parts.saved("brief");
  const auto length = static_cast<double>(value(parts.saved("alone"), "instructions:u"));
  if (GetParam() == "bpf") {
    expect_length(beside, length);
    expect_length(brief["total"]["counts"][0], 10e6);
    return;
  }
  EXPECT_GT(beside["value"], 1.01 * length) << "the lab's kernel no longer has the fault";
  EXPECT_EQ(beside["flags"], json::array({"disturbed"}));
  EXPECT_EQ(find(brief["counts"], "cgroup", "new/job")["status"], "unavailable");
  EXPECT_NE(brief["total"]["counts"][0]["status"], "counted");
}

TEST_P(LabSystemWide, TwelveMultiplexedEventsStayPossibleOverAThousandIntervals) {
  // Turns that are longer than an interval leave some events without any.
  const Parts parts{"", GetParam(), R"(
      echo 14 | tee /sys/bus/event_source/devices/armv8*/perf_event_mux_interval_ms
      for event in instructions cycles r08 r11; do all="$all -e $event:u,$event:k,$event:uk"; done
      # Only for cgroups does the bpf engine read the counters at each switch.
      target=-a fields=1-
      [ $engine = perf ] || target='--for-each-cgroup /' fields=1-4,6-
      count $target $all -I 10 --timeout 10005 -x, -o intervals ./workload a 100000 100 3000
      part intervals
      cut -d, -f$fields intervals)"};
  const auto events = intervals_by_event(parts.text("intervals"));
  EXPECT_EQ(events.size(), 12);
  for (const auto& [event, rows] : events) {
    SCOPED_TRACE(event);
    expect_possible_and_on_time(rows);
  }
}

TEST_P(LabSystemWide, RowsOfTwoCpusSumToTheTotal) {
  const Parts parts{"--smp 2", GetParam(), R"(
      both='taskset 1 ./workload a 1 10000; taskset 2 ./workload b 1 20000'
      save cpus -a -A -e instructions:u,context-switches sh -c "$both"
      save cgroups -A -e instructions:u --for-each-cgroup a,b sh -c "$both"
      save cores -a --per-core -e instructions:u sh -c "$both"
      save socket -a --per-socket -e instructions:u sh -c "$both"
      save second -C 1 -e instructions:u --for-each-cgroup a,b sh -c "$both"
      save offline -a -A -I 100 -e instructions:u -- sh -c \
        'sleep 0.25; echo 0 >/sys/devices/system/cpu/cpu1/online; sleep 0.5'
      part refused
      count -C 1 true 2>&1 || echo "status $?"
      save online -e instructions:u --for-each-cgroup a -- sh -c \
        'echo 1 >/sys/devices/system/cpu/cpu1/online; taskset 2 ./workload a 1 1000')"};

  for (const char* name : {"cpus", "cgroups", "cores", "socket"}) {
    const json saved = parts.saved(name);
    for (const json& total : saved.at("total").at("counts"))
      EXPECT_EQ(sum(saved, total["event"]), total["value"]) << name;
    EXPECT_GT(value(saved["total"], "instructions:u"), 30e6) << name;
  }
  EXPECT_GT(rows_with(parts.saved("cpus"), "cpu", 0).at(0)["value"], 10e6);
  EXPECT_GT(rows_with(parts.saved("cpus"), "cpu", 1).at(0)["value"], 20e6);
  const json cores = parts.saved("cores")["counts"];
  ASSERT_EQ(cores.size(), 2);
  EXPECT_THAT(cores[1]["core"].get<std::string>(), ::testing::EndsWith("-C1"));
  EXPECT_GT(cores[1]["value"], 20e6);
  EXPECT_EQ(parts.saved("socket")["counts"][0]["cpu_count"], 2);
  EXPECT_EQ(find(parts.saved("second")["counts"], "cgroup", "a")["value"], 0);
  EXPECT_GT(find(parts.saved("second")["counts"], "cgroup", "b")["value"], 20e6);

  expect_only_its_rows_end(parts.saved("offline"), "cpu", 1, 0);
  EXPECT_THAT(parts.saved("offline")["notes"].dump(), HasSubstr("CPU 1 went offline"));
  EXPECT_THAT(parts.text("refused"), AllOf(HasSubstr("CPU 1 is offline"), HasSubstr("status 125")));
  EXPECT_THAT(parts.saved("online")["counts"][0].value("reason", ""),
              HasSubstr("came between two reads"));
}

INSTANTIATE_TEST_SUITE_P(Engines, LabSystemWide, ::testing::Values("perf", "bpf"),
                         [](const auto& engine) { return engine.param; });

}  // namespace
}  // namespace perftally::testing
