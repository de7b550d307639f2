// The Symbolizer and its parts, on made-up recordings.

#include "profile/symbols/symbolizer.hpp"

#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "profile/symbols/data_source.hpp"
#include "profile/symbols/demangle.hpp"
#include "profile/symbols/elf/build_id.hpp"
#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/jit/code_history.hpp"
#include "profile/symbols/kernel/kernel_space.hpp"
#include "profile/symbols/limits.hpp"
#include "profile/symbols/process_table.hpp"
#include "support/files.hpp"

namespace perftally::profile {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::TempDir;

TEST(BuildId, TheSegmentsOfAProgramGiveTheIdOfItsSection) {
  const auto program = ElfFile::open(BUSY);
  ASSERT_NE(program, nullptr);
  const std::string id{program->contents(".note.gnu.build-id").substr(16)};
  EXPECT_GE(id.size(), 8U);
  EXPECT_EQ(program->build_id(), id);
  EXPECT_EQ(build_id_of_file(BUSY), id);
  EXPECT_EQ(build_id_of_file("/dev/zero"), "");
}

TEST(BuildId, IsFoundInABigEndian32BitFileUnlessThatIsCutOff) {
  Elf32_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2MSB, EV_CURRENT},
                    .e_version = htobe32(EV_CURRENT),
                    .e_phoff = htobe32(sizeof header),
                    .e_phentsize = htobe16(sizeof(Elf32_Phdr)),
                    .e_phnum = htobe16(1)};
  const auto bytes_of = [](const auto& value) {
    return std::string{reinterpret_cast<const char*>(&value), sizeof value};
  };
  // Another note comes first, whose name and value both need padding.
  const std::string notes = bytes_of(Elf32_Nhdr{htobe32(3), htobe32(1), htobe32(NT_GNU_BUILD_ID)}) +
                            std::string{"Go\0\0x\0\0\0", 8} +
                            bytes_of(Elf32_Nhdr{htobe32(4), htobe32(4), htobe32(NT_GNU_BUILD_ID)}) +
                            std::string{"GNU\0this", 8};
  const Elf32_Phdr segment{.p_type = htobe32(PT_NOTE),
                           .p_offset = htobe32(sizeof header + sizeof segment),
                           .p_filesz = htobe32(static_cast<std::uint32_t>(notes.size())),
                           .p_align = htobe32(4)};
  const std::string file = bytes_of(header) + bytes_of(segment) + notes;
  EXPECT_EQ(ElfFile::from_bytes(file)->build_id(), "this");
  const TempDir directory;
  for (std::size_t size = 0; size <= file.size(); ++size) {
    directory.write("file", file.substr(0, size));
    EXPECT_EQ(build_id_of_file(directory.path() + "/file"), size == file.size() ? "this" : "");
  }
}

TEST(RangeMap, AgreesWithAnArrayWhateverHappensToItsCopies) {
  std::mt19937 random{1};
  std::array<std::pair<RangeMap<int>, std::array<int, 64>>, 3> copies{};
  for (int value = 1; value < 2000; ++value) {
    auto& [map, model] = copies[random() % copies.size()];
    if (random() % 8 == 0) copies[random() % copies.size()] = {map, model};
    const std::size_t start = random() % model.size();
    const std::size_t end = std::min<std::size_t>(start + random() % 20, model.size());
    const bool erase = random() % 4 == 0;
    erase ? map.erase(start, end) : map.assign(start, end, value);
    std::fill(model.begin() + start, model.begin() + end, erase ? 0 : value);
    for (std::size_t at = 0; at < model.size(); ++at)
      ASSERT_EQ(map.find(at) != nullptr ? *map.find(at) : 0, model[at]) << at;
  }
}

TEST(CodeHistory, AgreesWithASearchOfAllLoads) {
  std::mt19937 random{1};
  CodeHistory history;
  std::vector<CodeHistory::Load> loads;
  for (std::uint64_t stamp = 1; stamp <= 100; ++stamp) {
    const std::uint64_t start = random() % 200;
    history.add(loads.emplace_back(CodeHistory::Load{start, start + random() % 70, stamp, "f"}));
  }
  for (std::uint64_t address = 0; address < 280; ++address) {
    const std::uint64_t now = random() % 101;
    std::uint64_t last = 0;
    std::uint64_t next = 0;
    for (const CodeHistory::Load& load : loads) {
      if (address < load.start || address >= load.end) continue;
      if (load.stamp <= now) last = load.stamp;
      if (load.stamp > now && next == 0) next = load.stamp;
    }
    const CodeHistory::Around found = history.around(address, now);
    ASSERT_EQ(found.last != nullptr ? found.last->stamp : 0, last) << address;
    ASSERT_EQ(found.next != nullptr ? found.next->stamp : 0, next) << address;
  }
}

TEST(SymbolTable, ChoosesAmongAliasesAndKnowsWhereSymbolsEnd) {
  const SymbolTable table{{{10, 20, "__alias"},
                           {10, 20, "weak_alias", Symbol::Binding::weak},
                           {10, 20, "alias"},
                           {30, 60, "outer"},
                           {35, 40, "nested"},
                           {.start = 45, .end = 100, .name = "label", .sized = false},
                           {.start = 70, .end = 100, .name = "sizeless", .sized = false},
                           {80, 85, "last"}}};
  std::string names;
  for (const std::uint64_t at : {9, 10, 20, 36, 41, 50, 60, 79, 85})
    names += std::string{table.find(at) != nullptr ? table.find(at)->name : "-"} + ' ';
  EXPECT_EQ(names, "- alias - nested outer outer - sizeless - ");
}

TEST(Demangle, GivesTheNamesOfPerf) {
  const char* cases[][2] = {
      {"main", "main"},
      {"hot.cold", "hot.cold"},
      {"_Z", "_Z"},
      {"_Z99short", "_Z99short"},
      {"_Z3maxIiET_S0_S0_", "max<int>"},
      {"_ZL6helperv.constprop.0", "helper"},
      {"_Z4nameB5cxx11v", "name[abi:cxx11]"},
      {"_ZNKR1a1BclEi", "a::B::operator()"},
      {"_ZN1AltIiEEbT_", "A::operator< <int>"},
      {"_ZNK1AcvjEv", "A::operator unsigned int"},
      {"_Z4makeIiEPFvcET_", "make<int>"},
      {"_ZZ3runiENKUlcE_clEc", "run(int)::{lambda(char)#1}::operator()"},
      {"_ZThn8_N1A1fEv", "non-virtual thunk to A::f()"},
      {"gopkg.in/yaml%2ev3.(*parser).peek", "gopkg.in/yaml.v3.(*parser).peek"},
      {"JS:*f file:///a%20b.js", "JS:*f file:///a%20b.js"},
      {"_Znwm@plt", "operator new@plt"},
      {"_Znwm@@GLIBCXX_3.4", "operator new"},
      {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place<u8>"},
      {"_RNvCsfLfy6EI15iL_7___rustc12___rust_alloc", "__rustc::__rust_alloc"}};
  for (const auto& [symbol, name] : cases) EXPECT_EQ(demangle(symbol), name);
  EXPECT_EQ(demangle("_Z2000" + std::string(2000, 'f') + 'v'), std::string(2000, 'f'));
}

TEST(DataSource, SaysOnlyWhatTheHardwareDid) {
  const DataSource load = decode_data_source(0x10268100142);
  EXPECT_EQ(load.operation + '|' + load.level + '|' + load.snoop + '|' + load.tlb,
            "load|L1 hit|none|L1 or L2 hit");
  EXPECT_EQ(decode_data_source(PERF_MEM_S(LVL, REM_RAM1) | PERF_MEM_S(LVL, HIT)).level,
            "remote RAM (1 hop) hit");
  EXPECT_EQ(decode_data_source(PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE) |
                               PERF_MEM_S(HOPS, 2) | PERF_MEM_S(LVL, HIT))
                .level,
            "remote RAM hit (same board)");
  EXPECT_EQ(decode_data_source(PERF_MEM_S(SNOOPX, PEER)).snoop, "peer");
  EXPECT_TRUE(decode_data_source(PERF_MEM_S(LOCK, LOCKED)).locked);
  EXPECT_TRUE(decode_data_source(0x1e05080021).says_nothing());  // Every field "not available".
}

constexpr std::uint64_t kernel = 0xffffffff81000000;

class Symbols : public ::testing::Test {
 protected:
  void map(std::int32_t pid, std::uint64_t start, std::uint64_t length, std::string_view path) {
    symbolizer.on_mapping({.pid = pid, .start = start, .length = length, .path = path});
  }
  void fork(std::int32_t pid, std::int32_t parent) {
    symbolizer.on_fork({pid, pid, parent, parent});
  }

  static perfdata::Sample sample(std::int32_t pid, std::uint64_t ip) {
    const std::uint16_t mode = ip >= kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    return {.misc = mode, .ip = ip, .pid = pid, .tid = pid};
  }
  /// "module:function+offset".
  std::string at(std::int32_t pid, std::uint64_t ip) {
    const CodeSite& site = symbolizer.site(sample(pid, ip));
    const std::string function = site.function->known ? ':' + site.function->name : "";
    return site.function->module->name + function + '+' + std::to_string(site.offset);
  }
  std::string stack(const perfdata::Sample& of) {
    std::string names;
    for (const auto& call : symbolizer.stack(of)) names += call.site->function->name + ' ';
    return names;
  }
  std::string warnings() {
    std::string all;
    for (const Error& warning : symbolizer.warnings()) all += warning.message() + '\n';
    return all;
  }

  TempDir root;
  perfdata::Recording recording{.events = {{}}, .arch = "x86_64"};
  Symbolizer symbolizer{recording, {.root = root.path(), .kallsyms = root / "kallsyms"}};
};

TEST_F(Symbols, ALaterMappingReplacesWhatItOverlaps) {
  map(1, 100, 100, "/old");
  EXPECT_EQ(at(1, 150), "old+50");
  map(1, 140, 20, "/new");
  EXPECT_EQ(at(1, 139) + at(1, 150) + at(1, 160), "old+39new+10old+60");
  symbolizer.on_mapping({.pid = 1, .start = 150, .length = 20, .path = "/a", .executable = false});
  EXPECT_EQ(at(1, 160) + at(1, 170), "[unknown]+0old+70");
  map(1, 180, UINT64_MAX, "/wraps");
  EXPECT_EQ(at(1, 1000) + at(1, 5), "wraps+820[unknown]+0");
}

TEST_F(Symbols, FollowsForkExecAndTheReuseOfAPid) {
  symbolizer.on_name({1, 1, "shell"});
  map(1, 100, 100, "/sh");
  fork(2, 1);
  map(1, 200, 100, "/late");
  EXPECT_EQ(at(2, 110) + at(2, 210) + at(1, 210), "sh+10[unknown]+0late+10");
  EXPECT_EQ(&symbolizer.site(sample(1, 110)), &symbolizer.site(sample(2, 110)));
  EXPECT_EQ(&symbolizer.thread_name(sample(2, 0)), &symbolizer.thread_name(sample(1, 0)));

  symbolizer.on_name({.pid = 2, .tid = 2, .name = "cc", .by_exec = true});
  map(2, 300, 100, "/cc");
  symbolizer.on_exit({2, 2});
  EXPECT_EQ(at(2, 110) + at(2, 310) + at(1, 110), "[unknown]+0cc+10sh+10");
  fork(2, 1);
  EXPECT_EQ(at(2, 210) + at(2, 310), "late+10[unknown]+0");
  symbolizer.on_fork({3, 3, 1, 1, true});
  EXPECT_EQ(at(3, 110), "[unknown]+0");
  EXPECT_EQ(symbolizer.thread_name(sample(2, 0)) + symbolizer.thread_name(sample(3, 0)) +
                symbolizer.thread_name(sample(0, 0)),
            "shell:3swapper");
}

TEST_F(Symbols, ShortProcessesLeaveNothingBehind) {
  map(1, 100, 100, "/sh");
  symbolizer.on_fork({1, 2, 1, 1});
  symbolizer.on_exit({1, 2});
  std::int32_t pid = 10;
  const auto memory_after_many = [&] {
    for (std::size_t count = 0; count < 2 * ProcessTable::exits_remembered; ++count, ++pid) {
      fork(pid, 1);
      map(pid, 300, 100, "/cc");
      map(pid, 400, 100, "//anon");
      symbolizer.site(sample(pid, 310));
      symbolizer.site(sample(pid, 1000 + pid));
      symbolizer.on_exit({pid, pid});
    }
    return mallinfo2().uordblks;
  };
  const std::size_t before = memory_after_many();
  EXPECT_LT(memory_after_many(), before + 20'000);
  EXPECT_EQ(at(10, 310) + at(pid - 1, 310) + at(1, 110), "[unknown]+0cc+10sh+10");
}

TEST_F(Symbols, AChildDoesNotCopyWhatItsParentMapped) {
  constexpr int many = 1000;
  for (int index = 1; index <= many; ++index) map(1, index * 100UL, 50, "/lib");
  const std::size_t before = mallinfo2().uordblks;
  for (int pid = 2; pid <= many; ++pid) {
    fork(pid, 1);
    map(pid, pid * 100UL, 10, "/own");
  }
  EXPECT_LT(mallinfo2().uordblks, before + many * 10'000UL);
  EXPECT_EQ(at(7, 705) + at(7, 715) + at(8, 705) + at(1, 705), "own+5lib+15lib+5lib+5");
}

TEST_F(Symbols, AnAddressThatAJitMapNamesTwiceHasBothNames) {
  root.write("tmp/perf-7.map", "100 40 old code\nnonsense\n\n" + std::string(200'000, '1') +
                                   " 5 long\n0x110 0x10 JS:*new a.js:1\r\n180 8 unended");
  map(7, 0x100, 0x100, "//anon");
  EXPECT_EQ(at(7, 0x111), "[JIT] tid 7:JS:*new a.js:1 or old code+1");
  fork(8, 7);
  EXPECT_EQ(at(8, 0x120), "[JIT] tid 7:old code+32");
  EXPECT_EQ(at(7, 0x180) + at(7, 0x188), "[JIT] tid 7:unended+0[JIT] tid 7+392");
  EXPECT_EQ(warnings(), "");
  map(9, 0x100, 0x100, "/memfd:doublemapper (deleted)");
  for (int count = 0; count < 10; ++count) at(9, 0x100);
  EXPECT_THAT(warnings(), HasSubstr("cannot read /tmp/perf-9.map"));
}

TEST_F(Symbols, AChildHasOnlyTheNamesThatItsParentsMapSurelyHadAtTheFork) {
  root.write("tmp/perf-7.map", "100 10 early\n110 10 sampled\n120 10 late\n");
  map(7, 0x100, 0x100, "//anon");
  at(7, 0x110);
  fork(8, 7);
  EXPECT_EQ(at(7, 0x120), "[JIT] tid 7:late+0");
  EXPECT_EQ(at(8, 0x100) + at(8, 0x110), "[JIT] tid 7:early+0[JIT] tid 7:sampled+0");
  EXPECT_EQ(at(8, 0x120), "[JIT] tid 8+288");
  fork(9, 7);
  EXPECT_EQ(at(9, 0x120), "[JIT] tid 7:late+0");
}

class Dumps : public Symbols {
 protected:
  /// With a name it is a load, and without one a move. All are of one function.
  void add(std::uint64_t pid, std::uint64_t start, std::uint64_t size, std::string_view name = "") {
    std::vector<std::uint64_t> fields{0, 1, pid, start, start, size, 1};
    if (name.empty()) fields.insert(fields.begin() + 4, start);
    fields[0] = (name.empty() ? 1 : 0) | (fields.size() * 8 + name.size() + 1) << 32;
    bytes.append(reinterpret_cast<const char*>(fields.data()), fields.size() * 8);
    bytes.append(name).push_back('\0');
  }
  void start(std::int32_t pid) {
    map(pid, 0x10, 0x10, "/jit-7.dump");
    map(pid, 0x100, 0x100, "//anon");
  }
  /// What it takes to name an address in that many processes, as a multiple of the file's size.
  std::size_t memory_per_byte(std::int32_t processes = 1) {
    root.write("jit-7.dump", bytes);
    const auto used = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = used();
    for (std::int32_t pid = 7; pid < 7 + processes; ++pid) {
      start(pid);
      EXPECT_THAT(at(pid, 0x100), HasSubstr(":f"));
    }
    return (used() - before) / bytes.size();
  }

  std::string bytes = std::string{"DTiJ\1\0\0\0\x28", 9} + std::string(31, '\0');
};

TEST_F(Dumps, MovesDoNotCopyAName) {
  add(0, 0x100, 16, std::string(60'000, 'f'));
  for (std::uint64_t move = 0; move < 2000; ++move) add(0, 0x1000 + move * 16, 16);
  EXPECT_LT(memory_per_byte(), 10);
}

TEST_F(Dumps, HugeNestedFunctionsTakeLittleMemory) {
  add(0, 0x100, 16, "f");
  for (std::uint64_t load = 0; load < 5000; ++load) add(0, 0x1001 + load, (~0ULL >> 2) - 2 * load);
  EXPECT_LT(memory_per_byte(), 10);
}

TEST_F(Dumps, ManyWritersTakeLittleMemory) {
  add(0, 0x100, 16, "f");
  for (std::uint64_t child = 100; child < 5000; ++child) add(child, 0x100, 16, "g");
  EXPECT_LT(memory_per_byte(), 10);
}

TEST_F(Dumps, ManyProcessesShareOneFile) {
  for (std::uint64_t load = 0; load < 5000; ++load) add(0, 0x100 + load * 16, 16, "f");
  EXPECT_LT(memory_per_byte(50), 10);
}

TEST_F(Dumps, WithoutACommonClockAChildHasNoNamesFromItsParent) {
  add(0, 0x100, 16, "maybe_later");
  root.write("jit-7.dump", bytes);
  start(7);
  fork(8, 7);
  EXPECT_EQ(at(7, 0x100) + at(8, 0x100), "[JIT] tid 7:maybe_later+0[JIT] tid 8+256");
}

TEST_F(Symbols, FilesOfNamesBeyondTheirLimitsOrDamagedAreRefused) {
  for (const auto& [path, limit] : {std::pair{"tmp/perf-7.map", max_perf_map_bytes},
                                    {"jit-8.dump", max_jitdump_bytes},
                                    {"kallsyms", max_kallsyms_bytes}}) {
    root.write(path, "");
    ASSERT_EQ(truncate((root / path).c_str(), static_cast<off_t>(limit + 1)), 0);
  }
  root.write("jit-9.dump", std::string(100, 'x'));
  for (const std::int32_t pid : {7, 8, 9}) {
    if (pid != 7) map(pid, 0x1000, 0x100, "/jit-" + std::to_string(pid) + ".dump");
    map(pid, 0x100, 0x100, "//anon");
    at(pid, 0x100);
  }
  at(7, kernel);
  EXPECT_THAT(
      warnings(),
      AllOf(HasSubstr("perf-7.map is over the limit"), HasSubstr("jit-8.dump is over the limit"),
            HasSubstr("jit-9.dump is damaged"), HasSubstr("kallsyms is over the limit")));
}

TEST_F(Symbols, AStrayFewSamplesWithoutNamesDrawNoWarning) {
  root.write("tmp/perf-7.map", "100 40 hot\n");
  for (const std::int32_t pid : {7, 8}) map(pid, 0x100, 0x100, "//anon");
  for (int count = 0; count < 100; ++count) at(7, 0x100);
  for (int count = 0; count < 9; ++count) at(8, 0x100);
  EXPECT_EQ(warnings(), "");
  at(8, 0x100);
  EXPECT_THAT(warnings(), HasSubstr("perf-8.map"));
}

TEST_F(Symbols, TheKernelsGeneratedCodeHasTheNameThatWasRecorded) {
  constexpr std::uint64_t code = 0xffffffffc0000000;
  root.write("kallsyms", "ffffffffc0000000 t bpf_prog_of_today\t[bpf]\n");
  const auto load = [&](std::string_view name) {
    symbolizer.on_mapping(
        {.start = code, .length = 16, .path = name, .kernel = true, .generated = true});
    return at(1, code + 4);
  };
  EXPECT_EQ(load("bpf_prog_first"), "[bpf]:bpf_prog_first+4");
  EXPECT_EQ(load("bpf_prog_second"), "[bpf]:bpf_prog_second+4");
  EXPECT_EQ(load("ftrace_trampoline"), "[kernel.kallsyms]:ftrace_trampoline+4");
  EXPECT_EQ(warnings(), "");
}

TEST_F(Symbols, OpensOnlyStoredRegularFiles) {
  root.write("tmp/text", "no ELF");
  ASSERT_EQ(mkfifo((root / "fifo").c_str(), 0600), 0);
  ASSERT_EQ(mkfifo((root / "tmp/perf-1.map").c_str(), 0600), 0);
  ASSERT_EQ(symlink("/proc/self/maps", (root / "tmp/perf-2.map").c_str()), 0);
  for (const char* path : {"/fifo", "/tmp", "/tmp/text", "/absent", "//anon"}) {
    for (const std::int32_t pid : {1, 2}) {
      map(pid, 100, 100, path);
      for (int count = 0; count < 10; ++count)
        EXPECT_FALSE(symbolizer.site(sample(pid, 110)).function->known);
    }
  }
  EXPECT_THAT(warnings(), AllOf(HasSubstr("/fifo, /tmp and 1 more: not a readable ELF file"),
                                HasSubstr("/absent: not found"),
                                HasSubstr("/tmp/perf-1.map and /tmp/perf-2.map")));
}

TEST_F(Symbols, DamagedProgramsDoNoHarm) {
  const std::string whole = os::read_file(BUSY).value();
  std::mt19937 random{1};
  std::vector<std::uint64_t> registers(24, 0x1000);
  const std::string copy(256, '\x10');
  recording.arch.clear();
  int named = 0;
  for (int round = 0; round < 60; ++round) {
    std::string bytes = whole.substr(0, round % 10 == 9 ? random() % whole.size() : whole.size());
    for (int hits = 0; hits < round * 2; ++hits)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const std::string path = '/' + std::to_string(round);
    root.write(path, bytes);
    map(1, 0, whole.size(), path);
    for (std::uint64_t ip = 0x400; ip < 0x1800; ip += 16) {
      perfdata::Sample taken = sample(1, registers[8] = ip);
      taken.user_at_interrupt = {PERF_SAMPLE_REGS_ABI_64, 0xffffff, registers};
      taken.user_stack = std::as_bytes(std::span{copy});
      named += symbolizer.stack(taken)[0].site->frames[0].line != 0 ? 1 : 0;
    }
  }
  EXPECT_GT(named, 100);
}

class Stacks : public Symbols {
 protected:
  void SetUp() override {
    root.write("kallsyms", "ffffffff81000000 T entry\nffffffff81000010 t read\n");
    root.write("tmp/perf-1.map", "100 10 main\n110 10 outer\n120 10 leaf\n");
    map(1, 0x100, 0x100, "//anon");
  }
  std::string chain(std::uint64_t ip, const std::vector<std::uint64_t>& entries) {
    perfdata::Sample taken = sample(1, ip);
    taken.call_chain = entries;
    taken.branches = branches;
    return stack(taken);
  }
  std::vector<perfdata::Branch> branches{{0x110, 0x120}, {0x100, 0x110}};
};

TEST_F(Stacks, JoinTheChainsOfKernelAndProcess) {
  constexpr std::uint64_t in_kernel = PERF_CONTEXT_KERNEL;
  constexpr std::uint64_t in_process = PERF_CONTEXT_USER;
  // Each caller ends in its call, so its return address is the next function's first.
  EXPECT_EQ(chain(kernel + 16, {in_kernel, kernel + 16, kernel + 16, in_process, 0x120, 0x120, 0}),
            "read entry leaf outer ");
  EXPECT_EQ(chain(kernel + 16, {in_process, 0x120, 0x110}), "read leaf main ");
  // A precise sample's interrupt came later, in the kernel.
  EXPECT_EQ(chain(0x120, {in_kernel, kernel, kernel, in_process, 0x125, 0x120}), "leaf outer ");
  EXPECT_EQ(chain(0x120, {PERF_CONTEXT_GUEST_KERNEL, kernel, kernel + 1}), "leaf ");
  EXPECT_EQ(chain(0x120, {}), "leaf ");
}

TEST_F(Stacks, ComeFromBranchesOnlyIfThoseAreCalls) {
  recording.events[0].attributes.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
  EXPECT_EQ(chain(0x121, {}), "leaf outer main ");
  EXPECT_EQ(chain(kernel, {PERF_CONTEXT_KERNEL, kernel, PERF_CONTEXT_USER, 0x121, 0x999}),
            "entry leaf outer main ");
}

TEST_F(Stacks, OfBranchesInCodeWithoutCfiAreCutIfTheyFillTheHardware) {
  recording.events[0].attributes.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
  for (const std::size_t depth : {2, 15, 16, 17, 31, 32}) {
    branches.resize(depth, {0x100, 0x100});
    chain(0x121, {});
    EXPECT_EQ(symbolizer.stack_is_truncated(), depth == 16 || depth == 32) << depth;
  }
}

TEST_F(Stacks, OfGeneratedCodeFollowTheFramePointerAndEnd) {
  const std::uint64_t copy[] = {0, 0x1018, 0x115, 0x1018, 0x105};  // The last frame is a loop.
  const std::uint64_t interrupted[] = {0x1008, 0x1000, 0x125};     // bp, sp and ip.
  const std::uint64_t precise[] = {0, 0, 0x121};
  perfdata::Sample taken = sample(1, 0x125);
  taken.user_at_interrupt = {PERF_SAMPLE_REGS_ABI_64, 7 << 6, interrupted};
  taken.user_stack = std::as_bytes(std::span{copy});
  EXPECT_EQ(stack(taken), "leaf outer main ");
  EXPECT_FALSE(symbolizer.stack_is_truncated());
  taken.user_stack = taken.user_stack.first(39);
  EXPECT_EQ(stack(taken), "leaf outer ");

  // After a precise sample's skid, the calls would have to be checked, and there is no code to
  // read.
  taken.precise_event = true;
  taken.at_sample = {PERF_SAMPLE_REGS_ABI_64, 7 << 6, precise};
  EXPECT_EQ(stack(taken), "leaf ");
  EXPECT_TRUE(symbolizer.stack_is_truncated());
}

TEST_F(Stacks, ThatEndAtAMissingFileAreCut) {
  map(1, 0x200, 0x100, "/absent");
  const std::uint64_t copy[] = {0, 0x205, 0, 0};
  const std::uint64_t registers[] = {0x1000, 0x1000, 0x125};  // bp, sp and ip.
  perfdata::Sample taken = sample(1, 0x125);
  taken.user_at_interrupt = {PERF_SAMPLE_REGS_ABI_64, 7 << 6, registers};
  taken.user_stack = std::as_bytes(std::span{copy});
  EXPECT_EQ(stack(taken), "leaf [unknown] ");
  EXPECT_TRUE(symbolizer.stack_is_truncated());
}

/// A machine whose kernel lies 1 MiB higher than in the recording, and its module elsewhere.
class Kernel : public ::testing::Test {
 protected:
  static std::string note(const std::string& id) {
    return std::string{"\4\0\0\0\4\0\0\0\3\0\0\0GNU\0", 16} + id;
  }
  void SetUp() override {
    machine.write("sys/kernel/notes", note("this"));
    machine.write("sys/module/snd_pcm/notes/.note.gnu.build-id", note("that"));
    machine.write("proc/modules", "snd_pcm 4096 0 - Live 0xffffffffc0200000\n");
    machine.write("proc/kallsyms",
                  "ffffffff81100000 T _text\nffffffff81100100 t schedule\n"
                  "ffffffff81100180 D data\nffffffffc0200010 t play\t[snd_pcm]\n"
                  "ffffffffc0300000 t bpf_prog_filter\t[bpf]\n");
  }
  std::pair<std::string, SymbolProblem> at(std::uint64_t address, std::uint64_t text = kernel) {
    KernelSpace space{recording, "", os::FileTree{machine.path()}};
    space.map(
        {.start = text, .length = 4096, .file_offset = text, .path = "[kernel.kallsyms]_text"});
    space.map({.start = 0xffffffffc0000000, .length = 4096, .path = "/lib/snd-pcm.ko.xz"});
    const MappedImage mapped = space.find(address);
    const auto symbol = mapped.image->symbol(address - mapped.bias);
    return {mapped.image->name() + std::string{symbol ? symbol->name : ""},
            mapped.image->problem()};
  }
  static std::pair<std::string, SymbolProblem> is(const char* name,
                                                  SymbolProblem problem = SymbolProblem::none) {
    return {name, problem};
  }

  TempDir machine;
  perfdata::Recording recording{.build_ids = {{"[kernel.kallsyms]", "this", true}}};
};

TEST_F(Kernel, IsFoundWhereverItWasLoaded) {
  EXPECT_EQ(at(kernel + 0x190), is("[kernel.kallsyms]schedule"));
  EXPECT_EQ(at(0xffffffffc0000010), is("[snd_pcm]play"));
  EXPECT_EQ(at(0xffffffffc0300004, kernel + 0x100000), is("[bpf]bpf_prog_filter"));
  EXPECT_EQ(at(0xffffffffc0200004), is("[kernel.kallsyms]"));  // That boot's programs are gone.
}

TEST_F(Kernel, OfAnotherBuildGivesNoNames) {
  recording.build_ids.push_back({"/lib/snd-pcm.ko.xz", "else", true});
  EXPECT_EQ(at(0xffffffffc0000010), is("[snd_pcm]", SymbolProblem::other_kernel));
  recording.build_ids[0].bytes = "else";
  EXPECT_EQ(at(kernel + 0x100), is("[kernel.kallsyms]", SymbolProblem::other_kernel));
  recording = {.kernel = "2.6.32"};
  EXPECT_EQ(at(kernel + 0x100), is("[kernel.kallsyms]", SymbolProblem::other_kernel));
}

TEST_F(Kernel, ThatHidesItsAddressesIsReported) {
  EXPECT_EQ(at(kernel + 0x100100, 0),
            is("[kernel.kallsyms]schedule", SymbolProblem::unplaced_kernel));
  machine.write("proc/kallsyms", "0000000000000000 T _text\n0000000000000000 t schedule\n");
  EXPECT_EQ(at(kernel + 0x100), is("[kernel.kallsyms]", SymbolProblem::hidden_kernel));
}

}  // namespace
}  // namespace perftally::profile
