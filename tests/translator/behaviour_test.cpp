// Programs do the same translated as natively.

#include <sstream>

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
class Scenario : public Translated, public ::testing::WithParamInterface<std::string> {
 protected:
  static std::string command(const std::string& linking) {
    return fmt::format("'{}' {} '' 'two words'", program("scenarios-" + linking), GetParam());
  }
};

TEST_P(Scenario, IsAsNative) {
  if (const Ran ran = native(command("pie")); ran.status == 77) GTEST_SKIP() << ran.out;
  for (const char* linking : {"pie", "static"}) expect_same(command(linking));
  if (!GetParam().starts_with("own_") && !GetParam().starts_with("heap_")) return;
  for (const char* linking : {"no-pie", "static-pie"}) expect_same(command(linking));
}

INSTANTIATE_TEST_SUITE_P(All, Scenario, ::testing::ValuesIn(scenario_names()), as_name);

TEST_F(Translated, ScriptsAndTheirInterpreters) {
  prepare("ln -s '" + program("scenarios-pie") + "' names");
  directory.write("inner", "#! ./names \town_names \n");
  directory.write("middle", "#!./inner one argument\n");
  directory.write("a_script_with_a_long_name", "#!./middle");
  directory.write("shell", "#!/bin/sh -e\necho \"$0\" \"$@\"; ./middle; exit 9\n");
  prepare("chmod +x *");
  expect_same("./inner");
  expect_same("./a_script_with_a_long_name 'two words'");
  expect_same("./shell word", 9);
}

TEST_F(Translated, TheDynamicLoaderAsTheCommand) {
  expect_same("/lib64/ld-linux-x86-64.so.2 '" + program("scenarios-pie") + "' own_names");
}

TEST_F(Translated, InheritedDescriptorsAndNoOthers) { expect_same("ls /proc/self/fd 7</dev/null"); }

TEST_F(Translated, OldSystemCallsAreCountedOrFlagged) {
  const std::string exit_with_7 = "mov $1, %eax; mov $7, %ebx; int $0x80";
  assemble("mov $4, %eax; mov $1, %ebx; mov $1f, %ecx; mov $2, %edx; int $0x80; " + exit_with_7 +
           "; 1: .ascii \"hi\"");
  if (native("./tiny").status != 7) GTEST_SKIP() << "this kernel has no 32-bit system calls";
  expect_same("./tiny", 7);
  EXPECT_EQ(counted(), (Events{{8}}));

  assemble("mov $2, %eax; int $0x80; " + exit_with_7);  // fork
  EXPECT_EQ(translated("./tiny").status, 7);
  EXPECT_EQ(row(load(), "instructions")["flags"], json::array({"partial"}));
}

TEST_F(Translated, AVsyscallRunsAndIsFlagged) {
  assemble(R"(xor %edi, %edi; mov $0xffffffffff600400, %rax; call *%rax
      mov $60, %eax; mov $7, %edi; syscall)");
  if (native("./tiny").status != 7) GTEST_SKIP() << "this kernel has no vsyscall page";
  EXPECT_EQ(translated("./tiny").status, 7);
  EXPECT_EQ(row(load(), "instructions")["flags"], json::array({"partial"}));
}

TEST_F(Translated, ABashPipeline) {
  directory.write("script", R"(trap 'echo trapped' USR1; kill -USR1 $$
      yes | head -n 2; echo "${PIPESTATUS[@]}"
      seq 2000 | sort -r | gzip | gunzip | tee >(wc -l >/dev/null) | sha256sum
      (exit 3) & wait $!)");
  expect_same("bash script", 3);
}

TEST_F(Translated, MakeWithTwoJobs) {
  directory.write("main.c", "int part(void); int main(void) { return part(); }");
  directory.write("part.c", "int part(void) { return 0; }");
  directory.write("Makefile", "check: main; ./main && cksum main\nmain: main.o part.o\n");
  expect_same("make -j2 --always-make");
}

TEST_F(Translated, Git) {
  directory.write("script", R"(set -e; rm -rf first second
      export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
      export GIT_{AUTHOR,COMMITTER}_{NAME=n,EMAIL=e,DATE='1000000000 +0000'}
      unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
      git init -q -b main first; seq 1000 >first/file
      git -C first add file; git -C first commit -m message
      git clone -q --no-local first second; git -C second log --stat)");
  expect_same("bash script");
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
  expect_same("java -XX:-UsePerfData -cp . Hot", 3);
}

TEST_F(Language, GoPreemptsGoroutines) {
  if (lacks("go")) GTEST_SKIP() << "there is no go";
  build(R"(GOCACHE="$BUILD/go-cache" go build preempted.go)");
  expect_same("./preempted");
}

TEST_F(Language, RustPanics) {
  if (lacks("rustc")) GTEST_SKIP() << "there is no rustc";
  build("rustc panics.rs");
  expect_same("./panics", 101);
}

/// PERFTALLY_WORKLOADS may name another script with the commands of bench/workloads.
class Workload : public Translated, public ::testing::WithParamInterface<std::string> {};

TEST_P(Workload, IsAsNative) {
  const std::string workloads = R"("${PERFTALLY_WORKLOADS:-$SOURCE/bench/workloads}")";
  prepare(workloads + " prepare . small");
  const Ran listed = sh(fmt::format("{} list . | sed -n 's/^{}\\t//p'", workloads, GetParam()));
  ASSERT_NE(listed.out, "") << listed;
  expect_same(listed.out);
}

INSTANTIATE_TEST_SUITE_P(All, Workload,
                         ::testing::Values("true", "gzip", "xz", "zstd", "python", "perl", "sqlite",
                                           "g++", "node"),
                         as_name);

}  // namespace
}  // namespace perftally::testing
