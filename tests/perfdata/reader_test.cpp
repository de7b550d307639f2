// The reader on made-up files: whole, cut off and damaged.
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <random>

#include "perfdata/layout.hpp"
#include "perfdata/reading/recording_builder.hpp"
#include "perfdata/reading/time_sorter.hpp"
#include "perfdata/registers.hpp"
#include "perfdata/transcript.hpp"
#include "perfdata/varied_files.hpp"
#include "support/files.hpp"

namespace perftally::perfdata {
namespace {

using namespace perftally::testing;
using ::testing::HasSubstr;
using Lines = std::vector<std::string>;
using Numbers = std::vector<std::uint64_t>;
using Random = std::mt19937_64;

constexpr std::uint64_t usual = PerfFileBuilder::usual_fields;
constexpr std::uint64_t every_field = (PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1;

Transcript read(const std::string& file) { return Transcript{Reader::open(bytes_of(file))}; }

PerfFileBuilder one_event(const FileFormat& format = {}, std::uint64_t fields = usual) {
  PerfFileBuilder file{format};
  file.event("cycles", PerfFileBuilder::attributes(fields));
  return file;
}

std::string with_word(std::string file, std::size_t offset, std::uint64_t word) {
  return file.replace(offset, 8, FieldWriter{}.u64(word).bytes);
}

std::uint64_t word_at(const std::string& file, std::size_t offset) {
  return FieldReader{file, ByteOrder::little}.skip(offset).u64();
}

TEST(PerfData, EveryFormTellsTheSameStory) {
  for (const FileFormat& format : every_format()) {
    const Transcript all = read(varied_file(format));
    ASSERT_EQ(all.error + all.warnings, "");
    EXPECT_EQ(all.lines,
              (Lines{"map -1 0xf0+0x8@0 [kernel] <> kernel", "running 5/6 of 4", "exec 5/6 app",
                     "map 5 0x10+0x20@7 /bin/app <abcd>", "map 5 0x40+0x8@0 [heap] <> data",
                     "map -1 0xe0+0x4@0 bpf_prog <> kernel generated", "sample 0 0x11",
                     "sample 1 0x12", "exit 5/6"}));
    const ReadSummary& sum = all.summary;
    EXPECT_EQ((Numbers{sum.samples, sum.exact_samples, sum.lost, sum.throttles}),
              (Numbers{2, 1, 3, 1}));
    const Recording& about = all.recording;
    EXPECT_EQ(all.event_names(), (Lines{"first", "second"}));
    EXPECT_EQ((Lines{about.arch, about.host, about.command_line.at(1), about.build_ids.at(0).path,
                     about.build_ids.at(0).bytes}),
              (Lines{"s390x", "host", "record", "/bin/app", "abcd"}));
    const RecordedEvent& second = about.events.at(1);
    EXPECT_EQ((Numbers{second.leader, second.ids.at(0), second.attributes.precise_ip}),
              (Numbers{0, 101, 2}));
  }
}

TEST(PerfData, ReadsTheOldestAndFutureAttributes) {
  for (const std::uint32_t size : {64U, 72U, 80U, 96U, 144U, 512U}) {
    for (const bool pipe : {false, true}) {
      PerfFileBuilder file = one_event({.pipe = pipe, .attribute_size = size});
      file.sample({.ip = 1});
      const Transcript all = read(file.bytes());
      EXPECT_EQ(all.lines, Lines{"sample 0 0x1"});
      const RecordedEvent& event = all.recording.events.at(0);
      EXPECT_EQ((Numbers{event.ids.at(0), event.attributes.sample_regs_user}), (Numbers{100, 0}));
    }
  }
}

TEST(PerfData, ReadsTheFeaturesOfABigEndianMachineWith32BitLongs) {
  std::string file = one_event({.big_endian = true, .arch = "ppc"}).bytes();
  std::rotate(&file[72], &file[76], &file[80]);
  EXPECT_EQ(read(file).recording.arch, "ppc");
}

TEST(PerfData, ReadsSimpleperfsOwnRecords) {
  PerfFileBuilder file;
  perf_event_attr tracepoint = PerfFileBuilder::attributes(PERF_SAMPLE_IP | PERF_SAMPLE_ID);
  file.event("", tracepoint);
  tracepoint.type = PERF_TYPE_TRACEPOINT;
  file.event("", tracepoint);
  file.feature(129, std::string{"event_type_info\0cpu-cycles,0,0\nsched:x,2,0\0", 43});
  file.record(32769, 1, "");  // Its size has the flags as its upper half.
  file.payload(std::string(65536, '\xff'));
  file.record(32774, 0, file.fields().u64(1).u64(1).u64(555).bytes);
  file.payload(
      file.fields().record(PERF_RECORD_SAMPLE, 0, file.fields().u64(9).u64(555).bytes).bytes);
  const Transcript all = read(file.bytes());
  EXPECT_EQ(all.lines, Lines{"sample 1 0x9"});
  EXPECT_EQ(all.event_names(), (Lines{"cycles:HG", "sched:x"}));
}

Numbers random_numbers(Random& random, std::uint64_t count) {
  Numbers numbers(count);
  std::ranges::generate(numbers, std::ref(random));
  return numbers;
}

FakeSample random_sample(Random& random, const perf_event_attr& attr) {
  const auto id = [&] { return static_cast<std::int32_t>(random()); };
  const auto text = [&](std::uint64_t size) {
    return FieldWriter{}.words(random_numbers(random, 8)).bytes.substr(0, size);
  };
  const auto registers = [&](std::uint64_t mask) {
    return random_numbers(random, random() % 4 == 0 ? 0 : std::popcount(mask));
  };
  FakeSample fake{0, PERF_RECORD_MISC_USER, random(), id(), id(), random() / 2};
  fake.cpu = static_cast<std::uint32_t>(random());
  for (auto* field : {&fake.period, &fake.address, &fake.weight, &fake.data_source, &fake.enabled,
                      &fake.running}) {
    *field = random();
  }
  fake.counts = random_numbers(random, attr.read_format & PERF_FORMAT_GROUP ? random() % 4 : 1);
  fake.call_chain = random_numbers(random, random() % 5);
  fake.branches.resize(random() % 4);
  for (auto& branch : fake.branches) branch = {random(), random(), random() >> 31};
  fake.raw = text(4 + random() % 3 * 8);
  fake.user_registers = registers(attr.sample_regs_user);
  fake.interrupt_registers = registers(attr.sample_regs_intr);
  fake.stack = text(random() % 30);
  return fake;
}

/// The numbers that a sample's `field` holds, as written and as read.
std::pair<Numbers, Numbers> both_sides(std::uint64_t field, const FakeSample& in, const Sample& out,
                                       std::uint64_t read_format) {
  const auto all = [](const auto& values) {
    Numbers numbers;
    for (const auto value : values) numbers.push_back(static_cast<std::uint64_t>(value));
    return numbers;
  };
  switch (field) {
    case PERF_SAMPLE_IP:
      return {{in.ip}, {out.ip}};
    case PERF_SAMPLE_TID:
      return {all(std::array{in.pid, in.tid}), all(std::array{out.pid, out.tid})};
    case PERF_SAMPLE_TIME:
      return {{in.time}, {out.time_ns}};
    case PERF_SAMPLE_ADDR:
      return {{in.address}, {out.address}};
    case PERF_SAMPLE_CPU:
      return {{in.cpu}, {out.cpu}};
    case PERF_SAMPLE_PERIOD:
      return {{in.period}, {out.period}};
    case PERF_SAMPLE_WEIGHT:
      return {{in.weight}, {out.latency}};
    case PERF_SAMPLE_WEIGHT_STRUCT:
      return {{in.weight & UINT32_MAX}, {out.latency}};
    case PERF_SAMPLE_DATA_SRC:
      return {{in.data_source}, {out.data_source}};
    case PERF_SAMPLE_CALLCHAIN:
      return {in.call_chain, all(out.call_chain)};
    case PERF_SAMPLE_REGS_USER:
      return {in.user_registers, all(out.user_at_interrupt.values)};
    case PERF_SAMPLE_REGS_INTR:
      return {in.interrupt_registers, all(out.at_sample.values)};
    case PERF_SAMPLE_RAW:
      return {all(bytes_of(in.raw)), all(out.raw)};
    case PERF_SAMPLE_STACK_USER:
      return {all(bytes_of(in.stack)), all(out.user_stack)};
    default:
      break;
  }
  Numbers written;
  Numbers got;
  if (field == PERF_SAMPLE_BRANCH_STACK) {
    for (const auto& each : in.branches) written.insert(written.end(), each.begin(), each.end());
    for (const Branch& each : out.branches) got.insert(got.end(), {each.from, each.to, each.flags});
  } else if (field == PERF_SAMPLE_READ) {
    written = {read_format & PERF_FORMAT_TOTAL_TIME_ENABLED ? in.enabled : 0,
               read_format & PERF_FORMAT_TOTAL_TIME_RUNNING ? in.running : 0};
    got = {out.counts.enabled_ns.value_or(0), out.counts.running_ns.value_or(0)};
    for (std::size_t i = 0; i < in.counts.size(); ++i) {
      written.insert(written.end(), {in.counts[i], read_format & PERF_FORMAT_ID ? 100 + i : 0});
    }
    for (std::size_t i = 0; i < out.counts.size; ++i) {
      got.insert(got.end(), {out.counts[i].value, out.counts[i].id});
    }
  }
  return {written, got};
}

struct Calling : Listener {
  explicit Calling(std::function<void(const Sample&)> function) : call(std::move(function)) {}
  void on_sample(const Sample& sample) override { call(sample); }
  [[nodiscard]] bool should_stop() const override { return enough; }

  std::function<void(const Sample&)> call;
  bool enough = false;
};

TEST(PerfDataProperty, AnyFieldsComeBackAsTheyWentIn) {
  Random random{1};
  const std::vector<FileFormat> formats = every_format();
  for (std::size_t round = 0; round < 600; ++round) {
    perf_event_attr attr = PerfFileBuilder::attributes(random() & every_field);
    if (attr.sample_type & PERF_SAMPLE_WEIGHT) attr.sample_type &= ~PERF_SAMPLE_WEIGHT_STRUCT;
    attr.read_format = random() % 32;
    attr.branch_sample_type = random() & (branch_hardware_index | branch_counters);
    attr.sample_regs_user = random();
    attr.sample_regs_intr = random();
    PerfFileBuilder builder{formats[round % formats.size()]};
    builder.event("cycles", attr);
    const FakeSample fake = random_sample(random, attr);
    builder.sample(fake);
    Calling check{[&](const Sample& sample) {
      for (std::uint64_t left = attr.sample_type; left != 0; left &= left - 1) {
        const auto [written, got] = both_sides(left & -left, fake, sample, attr.read_format);
        ASSERT_EQ(got, written) << "field " << (left & -left) << " in round " << round;
      }
    }};
    const std::string file = builder.bytes();
    ASSERT_EQ(Reader::open(bytes_of(file)).value().read(check).value().samples, 1U);
  }
}

TEST(PerfData, RecordsMaySpanChunksAndBuffers) {
  for (const std::size_t chunk_size : {0U, 7U, 65000U}) {
    PerfFileBuilder file =
        one_event({.compression = chunk_size == 0 ? 0 : 1, .chunk_size = chunk_size},
                  usual | PERF_SAMPLE_STACK_USER);
    for (int i = 0; i < 7; ++i) file.sample({.stack = std::string(65000, 's')});
    const Transcript all = read(file.bytes());
    EXPECT_EQ(all.error + all.warnings, "");
    EXPECT_EQ(all.times, (Numbers{1, 2, 3, 4, 5, 6, 7}));
  }
}

TEST(PerfDataProperty, TheRingsOfManyCpusComeOutInTheOrderOfTime) {
  Random random{2};
  for (const bool with_rounds : {true, false}) {
    PerfFileBuilder file = one_event();
    Numbers copied_up_to(9, 1);
    Numbers times;
    for (std::uint64_t now = 1; times.size() < 3000;) {
      for (std::uint64_t& time : copied_up_to) {
        for (now += random() % 20; time < now; time += 1 + random() % 30) {
          file.sample({.time = times.emplace_back(time)});
        }
      }
      if (with_rounds) file.finish_round();
    }
    std::ranges::sort(times);
    EXPECT_EQ(read(file.bytes()).times, times);
  }
}

TEST(PerfData, AMappingFromALaterRingComesBeforeItsSamples) {
  for (const bool timed : {true, false}) {
    PerfFileBuilder file;
    perf_event_attr attr = PerfFileBuilder::attributes(usual | PERF_SAMPLE_ID | PERF_SAMPLE_CPU);
    attr.sample_id_all = timed;
    file.event("a", attr);
    file.event("b", attr);
    file.sample({.event = 1, .time = 20});
    file.finish_round();
    file.set_time(10);
    file.name(1, 1, "x");
    EXPECT_EQ(read(file.bytes()).lines.at(0), timed ? "name 1/1 x" : "sample 1 0x0");
  }
}

TEST(PerfData, OnlySoMuchWaitsForItsTurn) {
  Numbers out;
  const auto keep = [&](const Record& /*record*/, std::size_t event) {
    out.push_back(event);
    return Result<void>{};
  };
  TimeSorter order{keep, 10'000};
  const std::string body(100, 'x');
  for (std::uint64_t count = 0; count < 2000; ++count) {
    order.add({.body = body}, count ^ 15, 1 + (count ^ 15)).value();
    ASSERT_LE(count + 1 - out.size(), 100U);
  }
  order.finish().value();
  EXPECT_TRUE(out.size() == 2000 && std::ranges::is_sorted(out) && order.late() == 0);
  order.add({.body = body}, 0, 1).value();
  EXPECT_EQ(order.late(), 1U);
}

TEST(PerfData, ShowsProgressAndStopsWhenAsked) {
  PerfFileBuilder builder = one_event({}, PERF_SAMPLE_STACK_USER);
  for (int i = 0; i < 20; ++i) builder.sample({.stack = std::string(60000, 's')});
  const std::string file = builder.bytes();
  Numbers steps;
  Calling listener{[](const Sample&) {}};
  Reader reader = Reader::open(bytes_of(file)).value();
  reader.read(listener, [&](std::uint64_t done, std::uint64_t) { steps.push_back(done); }).value();
  EXPECT_TRUE(steps.size() > 3 && std::ranges::is_sorted(steps) && steps.back() == file.size());
  EXPECT_FALSE(reader.read(listener));
  listener.call = [&](const Sample&) { listener.enough = true; };
  EXPECT_EQ(Reader::open(bytes_of(file)).value().read(listener).value().samples, 1U);
}

TEST(PerfData, ALossThatPerfWritesTwiceCountsOnce) {
  for (const std::uint64_t total : {0U, 30U, 34U}) {
    PerfFileBuilder file;
    perf_event_attr attr = PerfFileBuilder::attributes();
    attr.read_format = format_lost;
    file.event("cycles", attr);
    file.lost(10);
    file.lost(20);
    file.lost_samples(100);  // The hardware's.
    file.set_time(0);
    file.lost_samples(total);
    file.record(PERF_RECORD_LOST_SAMPLES, misc_dropped_by_filter, file.fields().u64(999).bytes);
    EXPECT_EQ(read(file.bytes()).summary.lost, 100 + std::max<std::uint64_t>(total, 30));
  }
}

TEST(PerfData, SaysWhatItLeavesOut) {
  PerfFileBuilder file = one_event({}, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CALLCHAIN);
  file.event("b", PerfFileBuilder::attributes(PERF_SAMPLE_IDENTIFIER));
  file.sample({.call_chain = {5, context_user_deferred, 77}});
  file.payload(file.fields().record(PERF_RECORD_SAMPLE, 0, file.fields().u64(404).bytes).bytes);
  const Transcript all = read(file.bytes());
  EXPECT_EQ(all.lines, Lines{"sample 0 0x0 5"});
  EXPECT_THAT(all.warnings, HasSubstr("events that it does not describe were left out, 1 in all"));
  EXPECT_THAT(all.warnings, HasSubstr("deferred"));
}

/// Two threads take turns. Their registers are ax and ip, and ax changes every `batch` samples.
std::string stale_warning(std::uint64_t batch,
                          const std::function<void(perf_event_attr&, FakeSample&)>& change = {}) {
  PerfFileBuilder file;
  for (std::uint64_t count = 0; count < 40; ++count) {
    perf_event_attr attr = PerfFileBuilder::attributes(usual | PERF_SAMPLE_REGS_USER);
    attr.precise_ip = 2;
    attr.sample_regs_user = 0x101;
    FakeSample sample{.ip = count, .tid = static_cast<std::int32_t>(count % 2)};
    sample.user_registers = {count / 2 / batch * 2 + count % 2, sample.ip};
    if (change) change(attr, sample);
    if (count == 0) file.event("loads:pp", attr);
    file.sample(sample);
  }
  const Transcript all = read(file.bytes());
  return all.error + all.warnings;
}

TEST(StaleRegisters, ABatchThatRepeatsAllButTheIpGetsAWarning) {
  EXPECT_THAT(stale_warning(10), HasSubstr("registers of loads:pp look stale: 36 of 38"));
  EXPECT_THAT(stale_warning(10, [](auto& attr, auto&) { attr.freq = 1; }), HasSubstr("stale"));
  const auto twice = [](auto&, auto& sample) {
    sample.user_registers[0] %= sample.ip == 2 ? 2 : 99;
  };
  EXPECT_THAT(stale_warning(1, twice), HasSubstr("1 of 38"));
  EXPECT_EQ(stale_warning(1, [&](auto& attr, auto& sample) { attr.freq = 1, twice(attr, sample); }),
            "");
}

TEST(StaleRegisters, RepeatsWithAnInnocentCauseGetNone) {
  EXPECT_EQ(stale_warning(1), "");
  const std::function<void(perf_event_attr&, FakeSample&)> causes[] = {
      [](auto& attr, auto&) { attr.precise_ip = 0; },
      [](auto& attr, auto&) { attr.type = PERF_TYPE_SOFTWARE; },
      [](auto& attr, auto&) { attr.sample_type |= PERF_SAMPLE_REGS_INTR; },
      [](auto& attr, auto& sample) {
        attr.sample_regs_user = 0x100, sample.user_registers = {sample.ip};
      },
      [](auto&, auto& sample) { sample.misc = PERF_RECORD_MISC_KERNEL; },
      [](auto&, auto& sample) { sample.ip = sample.user_registers[1] = 7; },
  };
  for (const auto& cause : causes) EXPECT_EQ(stale_warning(10, cause), "") << &cause - causes;
}

TEST(CutOff, AtEveryLengthItGivesAStartOfTheStory) {
  const std::vector<FileFormat> formats = every_format();
  for (const std::size_t form : {0U, 3U, 5U, 10U}) {
    const std::string file = varied_file(formats[form]);
    const Lines story = read(file).lines;
    std::size_t told = 0;
    bool had_header = false;
    for (std::size_t length = 1; length < file.size(); ++length) {
      const Transcript all = read(file.substr(0, length));
      if (!had_header && all.error.find("inside its header") != std::string::npos) continue;
      had_header = true;
      ASSERT_EQ(all.error, "") << form << ' ' << length;
      ASSERT_TRUE(all.lines.size() >= told && all.lines.size() <= story.size() &&
                  std::equal(all.lines.begin(), all.lines.end(), story.begin()));
      told = all.lines.size();
      // Nothing shows that a pipe which ends between records had more.
      ASSERT_TRUE(formats[form].pipe || all.summary.cut_off) << form << ' ' << length;
    }
    EXPECT_GE(told + 1, story.size());
  }
}

TEST(CutOff, EveryWholeRecordIsThere) {
  constexpr std::size_t size = 40;
  for (const bool pipe : {false, true}) {
    PerfFileBuilder builder = one_event({.pipe = pipe});
    const std::size_t start = pipe ? builder.bytes().size() : word_at(builder.bytes(), 40);
    for (int i = 0; i < 3; ++i) builder.sample({});
    for (std::size_t length = 0; length <= 3 * size; ++length) {
      const Transcript all = read(builder.bytes().substr(0, start + length));
      ASSERT_EQ(all.summary.samples, length / size);
      ASSERT_EQ(all.warnings.find("is cut off") != std::string::npos, !pipe || length % size != 0);
    }
  }
}

TEST(CutOff, AKilledRecorderLeavesNoSizeAndNoNames) {
  PerfFileBuilder builder = one_event();
  EXPECT_EQ(read(builder.bytes()).warnings, "");  // Its size is 0 too, but it is whole.
  builder.sample({});
  builder.sample({});
  const std::string whole = builder.bytes();
  const std::string killed = with_word(whole, 48, 0).substr(0, word_at(whole, 40) + 80);
  for (const std::string& file : {killed, killed + "\x09", killed + std::string(4096, '\0'),
                                  with_word(whole, 48, 0), with_word(whole, 72, 0)}) {
    const Transcript all = read(file);
    EXPECT_EQ(all.summary.samples, 2U) << all.error;
    EXPECT_THAT(all.warnings, HasSubstr("is cut off: its recorder did not finish it"));
    EXPECT_EQ(all.event_names(), Lines{"cycles:HG"});
  }
  EXPECT_THAT(read(with_word(whole, 48, UINT64_MAX)).warnings, HasSubstr("is cut off: it has"));
  // Zeros with more after them are a hole, and not the end.
  EXPECT_THAT(read(killed + std::string(300'000, '\0') + 'x').error, HasSubstr("is damaged"));
}

TEST(Damaged, AnErrorSaysWhereAndWhat) {
  PerfFileBuilder builder = one_event({}, PERF_SAMPLE_CALLCHAIN);
  builder.sample({.call_chain = {1}});
  builder.sample({.call_chain = {1}});
  const std::string file = builder.bytes();
  const std::size_t second = word_at(file, 40) + 24;
  const std::size_t arch = word_at(file, second + 24);
  const auto at = [](std::size_t offset) { return fmt::format("damaged at offset {}: ", offset); };
  const auto header = [](std::uint64_t type, std::uint64_t size) { return type | size << 48; };
  const std::pair<std::string, std::string> cases[] = {
      {"", "is empty"},
      {"#!/bin/sh\necho hello\n", "is not a perf.data file"},
      {"\x1f\x8b", "unpack it first"},
      {with_word(file, 8, 50), at(8) + "no header has 50 bytes"},
      {with_word(file, 16, 0), at(16)},
      {with_word(file, 32, 144ULL << 50), "ends inside its header"},
      {with_word(file, 40, 8), at(40)},
      {with_word(file, second, header(9, 0)), at(second) + "no record has type 9 and size 0"},
      {with_word(file, second, header(5000, 8)), at(second) + "no record has type 5000"},
      {with_word(file, second, header(9, 32)), at(second) + "a record reaches beyond the end"},
      {with_word(file, second, header(9, 20)), at(second) + "a sample is not made of words"},
      {with_word(file, second, header(10, 24)), at(second) + "a record of type 10 is too short"},
      {with_word(file, second, header(81, 24)), at(second) + "zstd says"},
      {with_word(file, second + 8, 1ULL << 61), at(second) + "a sample is too short"},
      {with_word(file, arch, UINT32_MAX), at(arch) + "the header's feature 6"},
  };
  for (const auto& [bytes, message] : cases) EXPECT_THAT(read(bytes).error, HasSubstr(message));
  EXPECT_EQ(read(with_word(file, second, 0)).lines, Lines{"sample 0 0x0 1"});
}

TEST(Damaged, BombsMeetALimit) {
  const auto compressed = [](const std::string& stream) {
    PerfFileBuilder file = one_event();
    file.record(81, 0, "\x28\xb5\x2f\xfd" + stream);
    return read(file.bytes()).error;
  };
  // A stored block starts an endless payload, and then each four bytes stand for 128 KiB.
  std::string bomb{"\x00\x38\x80\x00\x00", 5};
  bomb += FieldWriter{}.record(71, 0, FieldWriter{}.u64(UINT64_MAX).bytes).bytes;
  for (int block = 0; block < 1000; ++block) bomb += FieldWriter{}.u32(1 << 20 | 2).bytes;
  EXPECT_THAT(compressed(bomb), HasSubstr("more than 8,192 bytes of records for each"));
  EXPECT_THAT(compressed({"\x00\xa8\x08\x00\x00x", 6}), HasSubstr("too much memory"));

  PerfFileBuilder nested = one_event({.compression = 1});
  nested.record(81, 0, "12345678");
  EXPECT_THAT(read(nested.bytes()).error, HasSubstr("a compressed record holds one of type 81"));

  std::string crowd = FieldWriter{}.append("PERFILE2").u64(16).bytes;
  const std::string event = FieldWriter{}.record(64, 0, std::string(64, '\0')).bytes;
  for (std::size_t count = 0; count <= limits::events; ++count) crowd += event;
  EXPECT_THAT(read(crowd).error, HasSubstr("more than 16,384 events"));
}

TEST(Damaged, MutationsEndInAnAnswerOrAnError) {
  Random random{3};
  std::size_t errors = 0;
  for (const FileFormat& format : every_format()) {
    const std::string whole = varied_file(format, every_field);
    for (int round = 0; round < 200; ++round) {
      std::string file = whole;
      for (int hits = 1 + round % 4; hits > 0; --hits) {
        file[random() % file.size()] = static_cast<char>(random() % 2 == 0 ? random() : 0xff);
      }
      const std::string error = read(file).error;
      ASSERT_TRUE(error.empty() || error.starts_with("the recording ")) << error;
      errors += error.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(errors, 500U);
}

TEST(PerfData, MergesThePartsOfADirectory) {
  const TempDir directory;
  EXPECT_THAT(Transcript{Reader::open(directory.path())}.error, HasSubstr("is a directory"));
  for (const std::uint64_t part : {0U, 1U}) {
    PerfFileBuilder builder = one_event({.compression = static_cast<int>(part)});
    builder.feature(24, builder.fields().u64(1).bytes);
    directory.write("data", builder.bytes());
    for (const std::uint64_t time : {1U, 3U, 5U}) {
      builder.sample({.time = time + part});
      builder.finish_round();
    }
    const std::string file = builder.bytes();
    directory.write(fmt::format("data.{}", part),
                    file.substr(word_at(file, 40), word_at(file, 48)));
  }
  EXPECT_EQ(Transcript{Reader::open(directory.path())}.times, (Numbers{1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(Transcript{Reader::open(directory / "data")}.error, HasSubstr("name the directory"));
}

TEST(PerfData, EventsWithoutNamesGetThemFromTheirAttributes) {
  const auto name = [](std::uint32_t type, std::uint64_t config, bool user_only = false) {
    return name_from_attributes({.type = type,
                                 .config = config,
                                 .exclude_kernel = user_only,
                                 .exclude_hv = user_only,
                                 .exclude_guest = !user_only});
  };
  EXPECT_EQ((Lines{name(0, 4ULL << 32 | 1), name(1, 0, true), name(3, 0x10102), name(4, 0x1c2),
                   name(2, 317), name(9, 1, true)}),
            (Lines{"instructions", "cpu-clock:u", "LLC-store-misses", "r1c2",
                   "tracepoint/config=317/", "type9/config=0x1/u"}));
}

TEST(RegisterNames, GoBothWaysOnEveryArchitecture) {
  for (const char* arch : {"", "x86_64", "i686", "aarch64", "armv7l", "ppc64le", "s390x", "vax"}) {
    for (unsigned number = 0; number < 64; ++number) {
      ASSERT_EQ(register_number(arch, register_name(arch, number)).value(), number) << arch;
    }
  }
  const auto number = [](auto arch, auto name) { return register_number(arch, name).value(); };
  EXPECT_EQ((Numbers{number("x86_64", "RAX"), number("x86_64", "%r15"), number("x86_64", "pc"),
                     number("aarch64", "fp"), number("armv7l", "ip"), ip_register("arm64"),
                     general_registers("x86_64")}),
            (Numbers{0, 23, 8, 29, 12, 32, 0xff0fff}));
  EXPECT_THAT(register_number("aarch64", "ax").error().message(), HasSubstr("choose from x0 x1"));
}

}  // namespace
}  // namespace perftally::perfdata
