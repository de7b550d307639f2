// Programs do the same translated as natively.

#include <csignal>
#include <map>
#include <sstream>

#include "programs/scenario.h"
#include "translated.hpp"

namespace perftally::testing {
namespace {

std::vector<std::string> scenario_names() {
  const TempDir directory;
  std::istringstream list{shell(directory, "'" + program("scenarios-pie") + "'").out};
  return {std::istream_iterator<std::string>{list}, {}};
}

std::string as_name(const ::testing::TestParamInfo<std::string>& parameter) {
  return parameter.param == "g++" ? "gxx" : parameter.param;
}

/// See programs/scenario.h.
class Closing : public Translated {
 protected:
  /// Expects a command that runs scenarios to do the same translated, and be counted to their ends.
  void expect_same_to_the_end(const std::string& command, int status = 0) {
    std::istringstream lines{expect_same_output(command, status).out};
    std::int64_t loops = 0;
    for (std::string line; std::getline(lines, line);)
      loops += line.ends_with(CLOSING_LINE) ? 1 : 0;
    EXPECT_GT(loops, 0) << command;
    EXPECT_GE(counted().of[5], loops * closing_atomics) << command;
  }
};

class Scenario : public Closing, public ::testing::WithParamInterface<std::string> {
 protected:
  static std::string command(const std::string& linking) {
    return fmt::format("'{}' {} '' 'two words'", program("scenarios-" + linking), GetParam());
  }
};

TEST_P(Scenario, IsAsNative) {
  if (const Ran ran = native(command("pie")); ran.status == 77) GTEST_SKIP() << ran.out;
  if (GetParam().starts_with("partial_")) {
    expect_same_output(command("pie"));
    return expect_partial();
  }
  // The second run uses the translations that the first has saved.
  for (int run = 0; run < 2; ++run) expect_same_to_the_end(command("pie"));
  if (GetParam().starts_with("frozen_")) {
    const Ran ran = translated(fmt::format("'{}' {} frozen", program("scenarios-pie"), GetParam()));
    EXPECT_EQ(ran.status, 0) << ran;
  }
  const std::string usual = std::exchange(more_flags, all_models);
  expect_same_to_the_end(command("pie"));
  more_flags = usual;
  tier = all_hot;
  expect_same_to_the_end(command("static"));
  if (!GetParam().starts_with("own_") && !GetParam().starts_with("heap_")) return;
  for (const char* linking : {"no-pie", "static-pie"}) expect_same_to_the_end(command(linking));
}

INSTANTIATE_TEST_SUITE_P(All, Scenario, ::testing::ValuesIn(scenario_names()), as_name);

TEST_F(Closing, ScriptsAndTheirInterpreters) {
  prepare("ln -s '" + program("scenarios-pie") + "' names");
  directory.write("inner", "#! ./names \town_names \n");
  directory.write("middle", "#!./inner one argument\n");
  directory.write("a_script_with_a_long_name", "#!./middle");
  directory.write("shell", "#!/bin/sh -e\necho \"$0\" \"$@\"; ./middle; exit 9\n");
  prepare("chmod +x *");
  expect_same_to_the_end("./inner");
  expect_same_to_the_end("./a_script_with_a_long_name 'two words'");
  expect_same_to_the_end("./shell word", 9);
}

TEST_F(Closing, TheDynamicLoaderAsTheCommand) {
  expect_same_to_the_end("/lib64/ld-linux-x86-64.so.2 '" + program("scenarios-pie") +
                         "' own_names");
}

TEST_F(Translated, InheritedDescriptorsAndNoOthers) {
  expect_same("ls /proc/self/fd 7</dev/null", 250'000);
}

TEST_F(Translated, OldSystemCallsAreCountedOrFlagged) {
  const std::string exit_with_7 = "mov $1, %eax; mov $7, %ebx; int $0x80";
  assemble("mov $4, %eax; mov $1, %ebx; mov $1f, %ecx; mov $2, %edx; int $0x80; " + exit_with_7 +
           "; 1: .ascii \"hi\"");
  if (native("./tiny").status != 7) GTEST_SKIP() << "this kernel has no 32-bit system calls";
  expect_same_output("./tiny", 7);
  EXPECT_EQ(counted(), (Events{{8}}));

  assemble("mov $2, %eax; int $0x80; " + exit_with_7);  // fork
  EXPECT_EQ(translated("./tiny").status, 7);
  expect_partial();
}

TEST_F(Translated, AVsyscallRunsAndIsFlagged) {
  assemble(R"(xor %edi, %edi; mov $0xffffffffff600400, %rax; call *%rax
      mov $60, %eax; mov $7, %edi; syscall)");
  if (native("./tiny").status != 7) GTEST_SKIP() << "this kernel has no vsyscall page";
  EXPECT_EQ(translated("./tiny").status, 7);
  expect_partial();
}

TEST_F(Translated, ACrashAfterAHandlerWasResetIsCountedExactly) {
  // rt_sigaction(SIGSEGV) with SA_RESETHAND and SA_RESTORER: 7 instructions, and 3 in the handler.
  assemble(R"(mov $13, %eax; mov $11, %edi; lea 3f(%rip), %rsi; xor %edx, %edx; mov $8, %r10d
      syscall; xor %eax, %eax; mov 0, %rbx; .rept 50; nop; .endr; ud2
      1: ret
      2: mov $15, %eax; syscall
      3: .quad 1b, 0x84000000, 2b, 0)");
  EXPECT_EQ(translated("./tiny").status, 128 + SIGSEGV);
  EXPECT_EQ(counted(), (Events{{10, 1, 0, 1, 0, 0}}));
}

TEST_F(Translated, AChildUnderALowLimitRunsNativelyAndIsNamed) {
  for (const char* limit : {"-d 50000", "-v 100000"}) {
    expect_same_output(fmt::format("sh -c '(ulimit {}; /bin/echo hi); echo $?'", limit));
    expect_partial();
    EXPECT_GT(value(load(), "instructions"), 100'000);
    EXPECT_THAT(load()["notes"].dump(), HasSubstr("ulimit"));
  }
}

TEST_F(Translated, SegmentRegistersAreCountedExactly) {
  assemble(R"(mov $1000, %ecx
      1: push %gs; pop %gs; push %fs; pop %fs; mov %gs, %eax; mov %eax, %gs; mov 2f(%rip), %gs
      pushf; popf; loop 1b
      mov $60, %eax; xor %edi, %edi; syscall; 2: .word 0)");
  for (const char* flags : {"", all_models}) {
    more_flags = flags;
    expect_same_output("./tiny");
    EXPECT_EQ(counted(), (Events{{10'004, 1000, 1000, 4000, 3000, 0}}));
  }
}

TEST_F(Translated, AStaticArrayThatFillsTheFirst2GB) {
  assemble(R"(mov $1000, %ecx; 1: call 2f; loop 1b; mov $60, %eax; mov $7, %edi; syscall
      2: ret; .bss; .skip 0x90000000)");
  if (native("./tiny").status != 7) GTEST_SKIP() << "this machine has too little memory";
  for (const char* setting : both_tiers) {
    EXPECT_EQ(translated("./tiny", setting).status, 7);
    EXPECT_EQ(counted(), (Events{{3004, 3000, 1000, 1000, 1000, 0}}));
  }
}

TEST_F(Translated, APushOverwritesTheNextInstruction) {
  // The push turns `mov $1, %edi` into `mov $7, %edi`, and leaves the three nops after it.
  for (const char* between : {"", "jmp *%rbx;"}) {
    assemble(fmt::format(R"(jmp 1f; .section .changing, "awx"
        1: mov $0x90909000000007bf, %rax; lea 2f(%rip), %rbx; lea 3f(%rip), %rsp; {}
        2: push %rax; mov $1, %edi; nop; nop; nop
        3: mov $60, %eax; syscall)",
                         between));
    expect_same_output("./tiny", 7);
  }
}

TEST_F(Translated, ALibraryIsPatchedThroughItsFile) {
  directory.write("main.c", R"(
      #include <fcntl.h>
      #include <stdio.h>
      #include <unistd.h>
      int value(void); long offset(void);
      int main(int count, char** words) {
        const int before = value();
        pwrite(count > 1 ? 77 : open("libvalue.so", O_WRONLY), &(char){before + 1}, 1, offset());
        printf("%d\n", value() - before);
      })");
  directory.write("value.s", R"(.globl value, offset
      value: 1: mov $1, %eax; ret
      offset: lea 1b+1(%rip), %rax; lea __ehdr_start(%rip), %rdx; sub %rdx, %rax; ret
      .section .note.GNU-stack)");
  prepare("cc -shared value.s -o libvalue.so; cc -w main.c ./libvalue.so -o main");
  EXPECT_EQ(expect_same_output("./main").out, "1\n");
  EXPECT_EQ(expect_same_output("bash -c './main inherited 77<>libvalue.so'").out, "1\n");
}

TEST_F(Translated, ARunningProgramCannotBeWritten) {
  directory.write("script", R"(rm -f busy started; mkfifo started; cp /bin/sh busy
      ./busy -c 'echo >started; read line <started' &
      read line <started; cp /bin/true busy; echo "while it runs: $?"
      echo >started; wait; cp /bin/true busy; echo "afterwards: $?")");
  EXPECT_EQ(expect_same_output("sh script").out, "while it runs: 1\nafterwards: 0\n");
}

class Sandbox : public Closing, public ::testing::WithParamInterface<const char*> {};

TEST_P(Sandbox, ItsChildrenAreCounted) {
  prepare("chmod 777 .; cp '" + program("scenarios-static") + "' program");
  const std::string sandbox = GetParam();
  if (native(sandbox + " ./program stack_grows").status != 0)
    GTEST_SKIP() << "this cannot be done here: " << sandbox;
  expect_same_to_the_end(sandbox + " ./program stack_grows");
  // These show what the program sees, and exec again.
  for (const char* scenario : {"own_descriptors", "own_executable", "exec_with_nothing_open",
                               "exec_of_proc_self_exe", "fork_copies_memory"}) {
    const std::string command = sandbox + " ./program " + scenario;
    if (native(command).status == 0) expect_same_to_the_end(command);
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, Sandbox,
    ::testing::Values("setpriv --reuid=65534 --regid=65534 --clear-groups",
                      "setpriv --bounding-set=-all", "/usr/sbin/chroot .", "unshare -U",
                      "unshare -Urpfn --mount-proc", "unshare -Ur --root=.",
                      "bwrap --ro-bind / / --unshare-all --cap-drop ALL --proc /proc",
                      "bwrap --bind . / --unshare-all --chdir /"),
    [](const auto& parameter) { return std::to_string(parameter.index); });

TEST_F(Translated, ThreadsInAnotherPidNamespaceGiveTheirRoomBack) {
  if (native("unshare -Urpf true").status != 0) GTEST_SKIP() << "namespaces are refused here";
  directory.write("main.c", R"(
      #include <pthread.h>
      #include <unistd.h>
      int main(void) { pthread_t id; pthread_create(&id, 0, (void* (*)(void*))pause, 0); })");
  prepare("cc -w main.c -o main");
  // 128 MiB has room for 24 counter pages and tables.
  const Ran ran = translated("unshare -Urpf sh -c 'for run in $(seq 20); do ./main; done'",
                             "prlimit --fsize=134217728");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_GT(counted().of[0], 20 * 100'000);
}

/// Every translated process can write to the ledger, so it must not steer those that come later.
TEST_F(Translated, SettingsInTheLedgerAreNotObeyed) {
  directory.write("script", R"(ledger=$(find /proc/$PPID/fd -lname '*perftally-ledger*')
      test -z "$ledger" || head -c 200 /dev/zero 1<>"$ledger"; /bin/echo counted)");
  expect_same("sh script", 100'000);
}

TEST_F(Translated, ABashPipeline) {
  directory.write("script", R"(trap 'echo trapped' USR1; kill -USR1 $$
      yes | head -n 2; echo "${PIPESTATUS[@]}"
      seq 2000 | sort -r | gzip | gunzip | tee >(wc -l >/dev/null) | sha256sum
      (exit 3) & wait $!)");
  expect_same("bash script", 7'000'000, 3);
}

TEST_F(Translated, MakeWithTwoJobs) {
  directory.write("main.c", "int part(void); int main(void) { return part(); }");
  directory.write("part.c", "int part(void) { return 0; }");
  directory.write("Makefile", "check: main; ./main && cksum main\nmain: main.o part.o\n");
  expect_same("make -j2 --always-make", 100'000'000);
}

TEST_F(Translated, Git) {
  directory.write("script", R"(set -e; rm -rf first second
      export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
      export GIT_{AUTHOR,COMMITTER}_{NAME=n,EMAIL=e,DATE='1000000000 +0000'}
      unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
      git init -q -b main first; seq 1000 >first/file
      git -C first add file; git -C first commit -m message
      git clone -q --no-local first second; git -C second log --stat)");
  expect_same("bash script", 9'000'000);
}

class Language : public Translated {
 protected:
  bool lacks(const std::string& compiler) { return sh("command -v " + compiler).status != 0; }
  void build(const std::string& command) {
    prepare(R"(cp "$SOURCE"/tests/translator/programs/*.{go,java,rs} .; )" + command);
  }
};

TEST_F(Language, JavaCompilesHotCodeAndTakesFaults) {
  if (lacks("javac")) GTEST_SKIP() << "there is no javac";
  build("javac Hot.java");
  expect_same("java -XX:-UsePerfData -cp . Hot", 150'000'000, 3);
}

TEST_F(Language, LuaJitCompilesAndPatchesTraces) {
  if (lacks("luajit")) GTEST_SKIP() << "there is no luajit";
  directory.write("traces.lua", R"(
      local total = 0
      for round = 1, 40 do
        local step = load("return function(x) return x % " .. round + 2 .. " == 0 and x or 1 end")()
        for x = 1, 50000 do total = total + step(x) end
        if round % 10 == 0 then jit.flush() end
      end
      print(total, pcall(error, "caught")))");
  expect_same("luajit traces.lua", 10'000'000);
}

TEST_F(Language, GoPreemptsGoroutines) {
  if (lacks("go")) GTEST_SKIP() << "there is no go";
  build(R"(GOCACHE="$BUILD/go-cache" go build preempted.go)");
  expect_same("./preempted", 5'000'000);
}

TEST_F(Language, RustPanics) {
  if (lacks("rustc")) GTEST_SKIP() << "there is no rustc";
  build("rustc panics.rs");
  expect_same("./panics", 300'000, 101);
}

/// A lower bound on instructions: more than start-up takes, and low enough for other versions.
const std::map<std::string, std::int64_t> workload_floors{
    {"true", 70'000},       {"gzip", 28'000'000},    {"xz", 27'000'000},
    {"zstd", 60'000'000},   {"python", 180'000'000}, {"perl", 125'000'000},
    {"sqlite", 90'000'000}, {"g++", 55'000'000},     {"node", 600'000'000}};

/// PERFTALLY_WORKLOADS may name another script with the commands of bench/workloads.
class Workload : public Translated, public ::testing::WithParamInterface<std::string> {};

TEST_P(Workload, IsAsNative) {
  const std::string workloads = R"("${PERFTALLY_WORKLOADS:-$SOURCE/bench/workloads}")";
  prepare(workloads + " prepare . small");
  const Ran listed = sh(fmt::format("{} list . | sed -n 's/^{}\\t//p'", workloads, GetParam()));
  ASSERT_NE(listed.out, "") << listed;
  expect_same(listed.out, workload_floors.at(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(All, Workload,
                         ::testing::Values("true", "gzip", "xz", "zstd", "python", "perl", "sqlite",
                                           "g++", "node"),
                         as_name);

}  // namespace
}  // namespace perftally::testing
