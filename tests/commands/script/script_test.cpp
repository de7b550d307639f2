// `perftally script` on what perf records here, on made-up files, and on the corpus.

#include <gmock/gmock.h>

#include "perfdata/perf_file_builder.hpp"
#include "support/shell.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* helpers = R"sh(
  set -eo pipefail
  export HOME=$PWD
  unset PERF_BUILDID_DIR DEBUGINFOD_URLS
  build() { "$@" -O2 -fno-omit-frame-pointer "$SOURCE/tests/profile/symbols/programs/busy.cpp" -o busy; }
  record() { perf record -q --no-bpf-event -F 2000 -e cpu-clock:u --user-callchains "$@"; }
  samples() { perftally script --json "$@"; }
  commonest() { sort | uniq -c | sort -rn | sed -n '1s/^ *[0-9]* //p'; }
  hottest() { samples "$@" | jq -r '"\(.function) \(.file // "" | split("/")[-1])"' | commonest; }
  callers() {
    samples --no-inline --no-lines | jq -r '[.stack[].function // "?"] | join(" ")' | commonest
  }
  as_perf() {
    diff <(perf script -G --no-inline -F comm,tid,ip,sym | sed -E 's/^ +//; s/ +/ /g') \
      <(samples --no-inline --no-lines |
        jq -r '"\(.comm) \(.tid) \(.ip[2:]) \(.function // "[unknown]")"') | grep "${1:-.}" || true
  }
)sh";

constexpr const char* hot = "work::Engine<unsigned int>::hot";

class Script : public ::testing::Test {
 protected:
  Ran sh(const std::string& script) { return shell(directory, helpers + script); }
  std::string output_of(const std::string& script) {
    const Ran ran = sh(script);
    EXPECT_EQ(ran.status, 0) << script << '\n' << ran;
    return ran.out;
  }
  bool has(const std::string& program) { return sh("command -v " + program).status == 0; }
  void save(const PerfFileBuilder& file) { directory.write("perf.data", file.bytes()); }

  TempDir directory;
};

class Recorded : public Script {
 protected:
  void SetUp() override { SKIP_UNLESS_COUNTING(); }
  void expect_hot(const std::string& script, const std::string& file) {
    EXPECT_EQ(output_of(script), hot + (' ' + file) + '\n');
  }
  void expect_no_names(const std::string& script, const std::string& warning) {
    const Ran ran = sh(script);
    EXPECT_EQ(ran.out, "null null\n") << ran;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(warning), HasSubstr("fix: ")));
  }
};

TEST_F(Recorded, NamesAgreeWithPerfForEveryLayout) {
  for (const std::string how : {"g++", "g++ -no-pie", "g++ -static", "clang++ -fuse-ld=lld"}) {
    if (how.ends_with("lld") && !has("ld.lld")) continue;
    EXPECT_THAT(output_of("build " + how + "; record -N -g ./busy fork; as_perf work::; callers"),
                AllOf(StartsWith(hot), HasSubstr(" work::outer main ")))
        << how;
  }
}

TEST_F(Recorded, KernelNamesAgreeWithPerf) {
  if (!may_count_kernel() || sh("grep -qm1 '^f.* T ' /proc/kallsyms").status != 0)
    GTEST_SKIP() << "the kernel is hidden from this user";
  EXPECT_EQ(output_of(R"(
    perf record -qNg --no-bpf-event -e cpu-clock dd if=/dev/zero of=/dev/null bs=1M count=2000
    as_perf ' ffff' | grep -v unknown | grep '^<' || true
    samples | jq -s 'any([.stack[].module] | .[0] == "[kernel.kallsyms]" and index("libc.so.6"))')"),
            "true\n");
}

TEST_F(Recorded, LinesAndInlinedFramesAgreeWithAddr2line) {
  for (const std::string how : {"g++ -g", "g++ -gdwarf-4 -gz", "clang++ -gdwarf-4"}) {
    EXPECT_THAT(output_of("build " + how + R"sh( -no-pie; record -N -g ./busy
      samples | jq -c 'select(.module == "busy" and .line)' | jq -sc 'unique_by(.ip)[]' >unique
      diff <(jq -r '.ip as $ip | .stack[] | select(.ip == $ip) | "\(.file):\(.line)"' unique) \
        <(jq -r .ip unique | addr2line -ie busy | sed 's/ (discriminator.*//')
      jq -c .inlined unique)sh"),
                HasSubstr(R"("work::inner"])"))
        << how;
  }
  EXPECT_EQ(
      output_of("samples --no-inline | jq -r 'select(.module == \"busy\").line' | commonest"),
      output_of(
          "grep -n 'inner(step)' $SOURCE/tests/profile/symbols/programs/busy.cpp | cut -d: -f1"));
  EXPECT_THAT(output_of("samples --no-lines"), Not(HasSubstr("busy.cpp")));
  for (const std::string how : {"clang++ -g", "g++ -g -gsplit-dwarf"}) {
    EXPECT_THAT(output_of("build " + how + "; record -N ./busy; perftally script --stacks --lines"),
                HasSubstr(" work::inner (inlined) /"));
  }
}

TEST_F(Recorded, StacksUnwindWithoutFramePointers) {
  const std::string compile =
      " -O2 -fomit-frame-pointer $SOURCE/tests/profile/symbols/programs/busy.cpp";
  const std::string run = " -o busy; record -N --call-graph dwarf,16384 ./busy ";
  const std::string chain = hot + std::string{" work::middle work::outer "};
  EXPECT_THAT(output_of("g++" + compile + run + "signal; callers"),
              AllOf(StartsWith(chain), HasSubstr(" main "), HasSubstr(" _start\n")));
  // This one has its rules in .debug_frame.
  EXPECT_THAT(output_of("clang++ -g -fno-exceptions -fno-asynchronous-unwind-tables" + compile +
                        run + "; callers"),
              StartsWith(chain + "main "));
  // Through the PLT, libc and the vDSO, wherever in them a sample falls.
  EXPECT_EQ(output_of("g++" + compile + run + R"(clock
    samples | jq -sc 'map(select(.module == "[vdso]" or .function == "clock_gettime@plt") |
      any(.stack[]; .function == "main")) | unique')"),
            "[true]\n");
}

TEST_F(Recorded, StacksThatWereCutSaySo) {
  directory.write("deep.c", R"(
    #include <stdlib.h>
    void dive(int depth) {
      volatile long room[16] = {0};
      if (depth > 0) dive(depth - 1);
      while (depth == 0 && ++room[0] < 50000000) {}
    }
    int main(int argc, char** argv) { dive(atoi(argv[1])); })");
  output_of("gcc -O0 deep.c -o deep");
  const auto check = [&](const std::string& method, int depth) {
    return sh("perftally record -e cpu-clock:u --call-graph " + method + " ./deep " +
              std::to_string(depth) + R"( 2>/dev/null
      samples | jq -r '.stack_truncated // false' | commonest
      perftally report --folded | awk '{print $NF, $1}' | sort -rn | sed -n 1p | cut -d';' -f2)");
  };
  const Ran by_kernel = check("fp", 300);
  EXPECT_EQ(by_kernel.out, "true\n[truncated]\n") << by_kernel;
  EXPECT_THAT(by_kernel.err, HasSubstr("fix: raise kernel.perf_event_max_stack"));
  const Ran by_copy = check("dwarf", 100);
  EXPECT_EQ(by_copy.out, "true\n[truncated]\n") << by_copy;
  EXPECT_THAT(by_copy.err, HasSubstr("cut at the end of the copy"));
  for (const char* method : {"fp", "dwarf,32768"}) {
    const Ran whole = check(method, 100);
    EXPECT_THAT(whole.out, AllOf(StartsWith("false\n"), Not(HasSubstr("truncated")))) << whole;
    EXPECT_THAT(whole.err, Not(HasSubstr("are cut")));
  }
}

TEST_F(Recorded, DebugFilesAreFoundByLinkByIdAndInside) {
  const std::string split = R"(; objcopy --only-keep-debug busy busy.debug; strip busy
    objcopy --add-gnu-debuglink=busy.debug busy; record -N ./busy; hottest)";
  expect_hot("build g++ -g -Wl,--build-id=none" + split, "busy.cpp");
  expect_no_names("echo >>busy.debug; hottest", "busy: stripped");
  expect_hot("build g++ -g -Wl,--build-id=0xabcdef01" + split, "busy.cpp");
  expect_hot(R"(mkdir -p root/usr/lib/debug/.build-id/ab "root/$PWD"; cp busy "root/$PWD"
    cp busy.debug root/usr/lib/debug/.build-id/ab/cdef01.debug; hottest --symfs root)",
             "busy.cpp");
  expect_hot(R"(objcopy --strip-debug busy.debug mini; rm busy.debug; xz mini
    objcopy --add-section .gnu_debugdata=mini.xz busy; hottest)",
             "null");
}

TEST_F(Recorded, AnotherBuildGivesNoNamesUnlessPerfKeptACopy) {
  expect_hot("build g++ -g; record ./busy; build g++ -g -fno-inline; hottest", "busy.cpp");
  expect_no_names("rm -r .debug; hottest", "busy: another build was recorded");
  expect_no_names("rm busy; hottest", "busy: not found");
}

TEST_F(Recorded, APipeFromPerfIsTheDefaultInput) {
  expect_hot("build g++ -g; record -o - ./busy | hottest", "busy.cpp");
}

TEST_F(Recorded, NodeNamesItsGeneratedCode) {
  if (!has("node")) GTEST_SKIP() << "node is not installed";
  EXPECT_THAT(output_of(R"(record -N -g node --perf-basic-prof -e '
      function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
      fib(34); console.log(process.pid)' >pid
    trap 'rm "/tmp/perf-$(<pid).map"' EXIT
    as_perf fib; samples --no-lines | jq -r 'select(.module | tostring | test("JIT")).function' |
      commonest)"),
              ::testing::MatchesRegex("[^\n]*fib \\[eval\\][^\n]*\n"));
}

TEST_F(Script, AFileIsTrustedOnlyAsFarAsItCanBeChecked) {
  const std::uint64_t main = std::stoull(
      output_of("build g++ -Wl,--build-id=0xabcdef0102030405; nm busy | grep 'T main'"), {}, 16);
  const auto look_up = [&](const std::string& suffix, const std::string& id, const char* host) {
    PerfFileBuilder file{{.arch = ""}};
    file.event("cycles");
    if (host != nullptr) file.feature(3, file.fields().sized(host).bytes);
    file.mapping({.length = 1 << 20, .path = directory / "busy" + suffix, .build_id = id});
    file.sample({.ip = main});
    save(file);
    return output_of("samples 2>err | jq -r .function; cat err");
  };
  const std::string id = "\xab\xcd\xef\1\2\3\4\5";
  EXPECT_EQ(look_up("", id + std::string(12, '\0'), "elsewhere"), "main\n");
  EXPECT_EQ(look_up(" (deleted)", id, nullptr), "main\n");
  EXPECT_THAT(look_up(" (deleted)", "", nullptr),
              AllOf(StartsWith("null"), HasSubstr("deleted or replaced")));
  EXPECT_THAT(look_up("", "", "elsewhere"), AllOf(StartsWith("null"), HasSubstr("another host")));
  EXPECT_EQ(output_of("samples --symfs / | jq -r .function"), "main\n");

  EXPECT_EQ(look_up("", "", nullptr), "main\n");
  output_of("touch -d '1 hour' busy");
  EXPECT_EQ(look_up("", id, nullptr), "main\n");
  EXPECT_THAT(look_up("", "", nullptr), AllOf(StartsWith("null"), HasSubstr("written after")));
  EXPECT_EQ(output_of("samples --symfs / | jq -r .function"), "main\n");
}

TEST_F(Script, EveryStubOfThePltHasTheNameThatObjdumpGives) {
  for (const std::string how : {"g++", "g++ -fcf-protection -Wl,-z,ibtplt", "g++ -Wl,-z,now"}) {
    const std::string stubs = output_of("build " + how + R"(
      objdump -d busy | sed -nE 's/^0*([0-9a-f]+) <(.*@plt)>:/\1 \2/p')");
    PerfFileBuilder file{{.arch = ""}};
    file.event("cycles");
    file.mapping({.length = 1 << 20, .path = directory / "busy"});
    for (std::size_t at = 0; at < stubs.size(); at = stubs.find('\n', at) + 1)
      file.sample({.ip = std::stoull(stubs.substr(at), {}, 16)});
    save(file);
    EXPECT_THAT(stubs, HasSubstr("clock@plt"));
    EXPECT_EQ(output_of(R"sh(samples | jq -r '"\(.ip[2:]) \(.function)"')sh"), stubs) << how;
  }
}

TEST_F(Script, UnwindsArm64WithItsLinkRegisterAndSignedAddresses) {
  if (!has("aarch64-linux-gnu-gcc")) GTEST_SKIP() << "there is no compiler for arm64";
  const std::string found = output_of(R"(aarch64-linux-gnu-gcc -nostdlib -shared -o arm.so \
      "$SOURCE/tests/profile/symbols/programs/arm64.s"
    aarch64-linux-gnu-objdump -d arm.so | grep -E '<(leaf|puts@plt)>:')");
  const std::uint64_t stub = std::stoull(found, {}, 16);
  const std::uint64_t leaf = std::stoull(found.substr(found.find('\n')), {}, 16);

  auto attributes =
      PerfFileBuilder::attributes(PerfFileBuilder::usual_fields | PERF_SAMPLE_CALLCHAIN |
                                  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
  attributes.sample_regs_user = 7ULL << 30;  // lr, sp and pc.
  attributes.sample_stack_user = 32;
  PerfFileBuilder file{{.arch = "aarch64"}};
  file.event("cycles", attributes);
  file.mapping({.length = 1 << 20, .path = directory / "arm.so"});
  const std::vector<std::uint64_t> registers{leaf + 0x14, 0x9000, leaf};
  const std::uint64_t frame[] = {0, 0x0035000000000000 | (leaf + 0x1c), 0, 0};
  file.sample({.ip = leaf, .user_registers = registers, .stack = file.fields().words(frame).bytes});
  file.sample({.ip = leaf,
               .call_chain = {PERF_CONTEXT_USER, leaf, leaf + 0x1c},
               .user_registers = registers});
  file.sample({.ip = leaf + 0x14,
               .call_chain = {PERF_CONTEXT_USER, leaf + 0x14, leaf + 0x1c},
               .user_registers = registers});
  file.sample({.ip = stub + 12});
  save(file);
  EXPECT_EQ(output_of(R"(samples --symfs / | jq -r '[.stack[].function] | join(" ")')"),
            "leaf signs first\nleaf signs first\nsigns first\nputs@plt\n");
}

PerfFileBuilder with_every_field() {
  auto attributes = PerfFileBuilder::attributes(
      PerfFileBuilder::usual_fields | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU | PERF_SAMPLE_ADDR |
      PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
      PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
  attributes.precise_ip = 2;
  attributes.sample_regs_user = attributes.sample_regs_intr = 1;
  attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  PerfFileBuilder file;
  file.event("loads:pp", attributes);
  file.event("cycles", attributes);
  file.name(1, 2, "worker");
  file.mapping({.start = 0x100, .length = 0x100, .path = "//anon"});
  file.sample({.misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
               .ip = 0x111,
               .tid = 2,
               .time = 5'000'000'007,
               .cpu = 3,
               .period = 1000,
               .address = 0xbeef,
               .weight = 40,
               .data_source = 0x10268100142,
               .counts = {1000, 2500},
               .call_chain = {PERF_CONTEXT_USER, 0x111, 0x105},
               .branches = {{0x100, 0x110, 9 << 4 | 1}},
               .user_registers = {0xbad},
               .interrupt_registers = {0x1f}});
  return file;
}

TEST_F(Script, ShowsEveryFieldAndTheRegistersOfThePreciseSample) {
  save(with_every_field());
  directory.write("tmp/perf-1.map", "100 10 main\n110 10 scan\n");
  EXPECT_EQ(output_of("samples --symfs ."),
            R"({"event":"loads:pp","pid":1,"tid":2,"comm":"worker","cpu":3,"time_ns":5000000007,)"
            R"("period":1000,"ip":"0x111","exact_ip":true,"function":"scan","offset":"0x1",)"
            R"("module":"[JIT] tid 1","stack":[{"ip":"0x111","function":"scan","offset":"0x1",)"
            R"("module":"[JIT] tid 1"},{"ip":"0x105","function":"main","offset":"0x5",)"
            R"("module":"[JIT] tid 1"}],"user_regs":{"ax":"0x1f"},"intr_regs":{"ax":"0x1f"},)"
            R"("address":"0xbeef","latency":40,"data_source":{"raw":"0x10268100142",)"
            R"("operation":"load","level":"L1 hit","snoop":"none","tlb":"L1 or L2 hit"},)"
            R"("branches":[{"from":"0x100","to":"0x110","from_function":"main",)"
            R"("to_function":"scan","mispredicted":true,"cycles":9}],)"
            R"("counts":[{"event":"loads:pp","value":1000},{"event":"cycles","value":2500}]})"
            "\n");
  const std::string head = "worker 1/2 [003] 5.000000007: 1000 loads:pp:";
  const std::string values =
      " exact ax=0x1f address=0xbeef latency=40 source=[load, L1 hit, snoop none, TLB L1 or L2 hit]"
      " loads:pp=1000 cycles=2500 0x100/0x110/M/9\n";
  EXPECT_EQ(output_of("perftally script --symfs . --no-stacks | tr -s ' '"),
            ' ' + head + " 111 scan+0x1 (/tmp/perf-1.map)" + values);
  EXPECT_EQ(output_of("perftally script --symfs . | tr -s ' '"),
            head + " \n\t 111 scan+0x1 (/tmp/perf-1.map)\n\t 105 main+0x5 (/tmp/perf-1.map)\n#" +
                values + '\n');
}

TEST_F(Script, WhatAFileLacksIsNullOrLeftOut) {
  PerfFileBuilder file;
  file.event("cycles", PerfFileBuilder::attributes(PERF_SAMPLE_PERIOD));
  file.sample({.period = 7});
  save(file);
  EXPECT_EQ(output_of("samples"), R"({"event":"cycles","pid":null,"tid":null,"time_ns":null,)"
                                  R"("period":7,"ip":null,"exact_ip":false})"
                                  "\n");
}

TEST_F(Script, OddNamesStayText) {
  const std::string odd = "\"\\\x1b[2J\xff\xc3\xa9";
  PerfFileBuilder file;
  file.event(odd);
  file.name(1, 1, odd + '\n');
  file.mapping({.length = 0x100, .path = '/' + odd});
  file.mapping({.start = 0x100, .length = 0x100, .path = "//anon"});
  file.sample({.ip = 0x10});
  file.sample({.ip = 0x100});
  save(file);
  directory.write("tmp/perf-1.map", "100 10 " + odd);
  const std::string kept = "\"\\\x1b[2J\\xff\xc3\xa9\n";
  EXPECT_EQ(output_of("samples --symfs . | jq -r '.event, .function // .module'"),
            kept + kept + kept + kept);
  EXPECT_EQ(output_of("perftally script --symfs . | wc -l"), "2\n");
  EXPECT_THAT(output_of("perftally script --symfs . --stacks 2>&1"),
              AllOf(Not(HasSubstr("\x1b")), HasSubstr("\\x1b[2J\\xff\xc3\xa9+0x0")));
}

TEST_F(Script, EndsWellWhenItsInputOrOutputDoesNot) {
  PerfFileBuilder file{{.pipe = true}};
  file.event("cycles");
  for (int count = 0; count < 20'000; ++count) file.sample({.ip = 0x10});
  file.lost(3);
  save(file);
  Ran ran = sh("samples | head -1 | jq .ip");
  EXPECT_EQ(ran.out + ran.err + std::to_string(ran.status), "\"0x10\"\n0");
  ran = sh("samples >/dev/full");
  EXPECT_THAT(std::to_string(ran.status) + ran.err, StartsWith("2perftally: cannot write"));
  EXPECT_THAT(sh("samples").err, HasSubstr("lost 3 records"));
  ran = sh("head -c -60 perf.data | samples | wc -l");
  EXPECT_THAT(std::to_string(ran.status) + ran.out + ran.err,
              StartsWith("019999\nperftally: warning: "));

  file.payload(std::string{"\x09\0\0\0\0\0\3\0", 8} + std::string(64, 'x'));  // A size of 3.
  save(file);
  ran = sh("samples | wc -l");
  EXPECT_THAT(std::to_string(ran.status) + ran.out + ran.err,
              AllOf(StartsWith("220000\nperftally: "), HasSubstr("fix: ")));
}

TEST_F(Script, BadFlagsGetACauseAndAFix) {
  directory.write("file", "");
  for (const std::string flags : {"", "-i file", "--symfs file", "--kallsyms .", "--kallsyms x"}) {
    const Ran ran = sh("perftally script " + flags);
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(flags.substr(flags.find(' ') + 1)), HasSubstr("fix: ")));
  }
}

TEST_F(Script, EveryFileOfTheCorpusGivesTheCountsOfItsManifest) {
  SKIP_WITHOUT_CORPUS();
  EXPECT_EQ(output_of("cd '" + corpus() + R"(/perf-data'
    awk -F '\t' 'NR > 1 { print $1, $(NF - 1), $NF }' manifest.tsv | while read -r file expected; do
      counts=$(samples -i "$file" </dev/null |
        jq -nr '[inputs.exact_ip] | [length, (map(select(.)) | length)] | join(" ")')
      lines=$(perftally script -G -i "$file" | wc -l)
      [[ $counts == "$expected" && $lines == "${expected% *}" ]] && echo agrees || echo "$file"
    done | uniq -c | tr -s ' ')"),
            " 30 agrees\n");
}

}  // namespace
}  // namespace perftally::testing
