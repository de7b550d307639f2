// One program's debug information in each form that toolchains write. The recordings are made up,
// with a sample at every byte of the code, so all forms must give the very same output.

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "perfdata/perf_file_builder.hpp"
#include "support/shell.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class DebugForms : public ::testing::Test {
 protected:
  Ran sh(const std::string& script) {
    return shell(
        directory,
        "set -e; HOME=$PWD; LAYERS=$SOURCE/tests/profile/symbols/programs/layers.c; " + script);
  }
  bool lacks(const std::string& program) { return sh("command -v " + program).status != 0; }

  /// Runs a script that makes `app`. Gives the frames at each of the last `most` bytes of its
  /// .text.
  Ran frames(const std::string& script, std::uint64_t most = UINT64_MAX) {
    const Ran built =
        sh("(" + script +
           R"() >&2; readelf -SW app | cut -d] -f2 | awk '$1 == ".text" {print $5, $4}')");
    EXPECT_EQ(built.status, 0) << script << '\n' << built;
    const auto text = split(trim(built.out), ' ');
    const std::uint64_t size = parse_unsigned(text.at(0), 16).value();
    const std::uint64_t offset = parse_unsigned(text.at(1), 16).value();
    PerfFileBuilder file;
    file.event("cycles");
    constexpr std::uint64_t start = 0x10000;
    file.mapping({.start = start, .length = size, .file_offset = offset, .path = "/app"});
    for (std::uint64_t at = size - std::min(size, most); at < size; ++at)
      file.sample({.ip = start + at});
    directory.write("perf.data", file.bytes());
    return sh(R"(perftally script --json --symfs $PWD |
                 jq -c '[.function, .offset, .file, .line, .inlined]')");
  }

  void expect_as_plain(const std::string& compiler, const std::vector<std::string>& forms) {
    const std::string start = "rm -f app* *.dw?; cc() { " + compiler + " -O2 -g \"$@\"; }; ";
    const Ran plain = frames(start + "cc $LAYERS -o app");
    ASSERT_THAT(plain.out, AllOf(HasSubstr("layers.c"), HasSubstr(R"(["stir","rounds"])")));
    for (const std::string& form : forms) {
      const Ran ran = frames(start + form);
      EXPECT_EQ(ran.out, plain.out) << compiler << ": " << form;
      EXPECT_EQ(ran.err, plain.err) << compiler << ": " << form;
    }
  }

  TempDir directory;
};

const std::string separate =
    "objcopy --only-keep-debug --compress-debug-sections=zstd app app.debug;"
    "objcopy --strip-all --add-gnu-debuglink=app.debug app";

TEST_F(DebugForms, CompressedOrSeparate) {
  expect_as_plain(
      "gcc", {"cc $LAYERS -o app -Wl,--compress-debug-sections=zstd", "cc $LAYERS -o app -gz=zlib",
              "cc $LAYERS -o app -gz=zlib-gnu", "cc $LAYERS -o app -gdwarf-2",
              "cc $LAYERS -o app -gdwarf64", "cc $LAYERS -o app;" + separate,
              "cc $LAYERS -o app -Wl,--build-id=none;" + separate});
}

const std::string split_off = "cc -gsplit-dwarf -c $LAYERS -o app.o; cc app.o -o app;";

TEST_F(DebugForms, SplitAndMovedOrCompressed) {
  expect_as_plain("gcc",
                  {split_off, split_off + "objcopy --compress-debug-sections=zstd app.dwo",
                   "mkdir old; cd old;" + split_off + "mv app app.dwo ..; cd ..; rm -r old"});
}

TEST_F(DebugForms, InAPackage) {
  // With a unit before it, the parts of ours do not start at 0.
  const std::string two_units =
      "echo 'int other = 1;' > other.c; cc -gsplit-dwarf -c other.c;"
      "cc -gsplit-dwarf -c $LAYERS -o app.o; cc other.o app.o -o app;";
  const std::string package = " -o app.dwp other.dwo app.dwo; rm *.dwo";
  expect_as_plain("gcc -gdwarf-4", {two_units + "dwp" + package});
  if (lacks("llvm-dwp")) GTEST_SKIP() << "llvm-dwp is missing";
  const std::string packaged = two_units + "llvm-dwp" + package;
  for (const char* compiler : {"clang -gdwarf-4", "clang -gdwarf-5"})
    expect_as_plain(compiler, {two_units, packaged});
}

TEST_F(DebugForms, SharedByDwz) {
  if (lacks("dwz")) GTEST_SKIP() << "dwz is missing";
  const std::string shared = "cc $LAYERS -o app; cp app app2; dwz -m app.common app app2 ";
  expect_as_plain("gcc", {shared, shared + "-5",
                          shared + "; objcopy --compress-debug-sections=zstd app.common"});
  EXPECT_THAT(frames("rm app.common").err, HasSubstr("app.common is missing"));
}

TEST_F(DebugForms, WhatCannotBeReadIsNamed) {
  const std::string compile = "cc() { gcc -O2 -g \"$@\"; };";
  EXPECT_THAT(frames(compile + split_off + "rm app.dwo").err, HasSubstr("app.dwo is missing"));
  EXPECT_THAT(frames(compile + "cc $LAYERS -o app;" +
                     "cp app app.debug;"
                     "objcopy --strip-debug --add-gnu-debuglink=app.debug app; rm app.debug")
                  .err,
              HasSubstr(".gnu_debuglink names is missing"));
  const auto with_header_byte = [&](int at, const std::string& byte) {
    return frames(compile + "cc $LAYERS -o app -Wl,--compress-debug-sections=zstd;" +
                  R"(start=$(objdump -h app | awk '$2 == ".debug_info" {print $6}'); printf )" +
                  byte + " | dd of=app bs=1 conv=notrunc seek=$((0x$start + " + std::to_string(at) +
                  "))")
        .err;
  };
  EXPECT_THAT(with_header_byte(0, R"('\7')"),
              AllOf(HasSubstr(".debug_info"), HasSubstr("unknown")));
  EXPECT_THAT(with_header_byte(13, R"('\1')"), HasSubstr("limit"));  // Of the size.
  EXPECT_THAT(with_header_byte(24, "x"), HasSubstr("damaged"));
}

TEST_F(DebugForms, GosOwnTableSaysWhatItsDwarfDoes) {
  if (lacks("go")) GTEST_SKIP() << "Go is missing";
  const std::string build =
      "cp -r $SOURCE/tests/engines/soft/functions/programs/ledger/* .; GOCACHE=$PWD/cache go build "
      "-o app ";
  for (const char* linker : {"internal", "external"}) {
    // The package's code is the last before that of main, at the end of .text.
    const auto of_store = [&](const std::string& script) {
      directory.write("frames", frames(script, 8192).out);
      return sh("grep 'store.go' frames").out;
    };
    const std::string by_dwarf = of_store(build + "-ldflags=-linkmode=" + linker);
    EXPECT_THAT(by_dwarf, AllOf(HasSubstr("store.v2.(*Reader).Next"), HasSubstr("store.v2.stir")));
    EXPECT_EQ(of_store("strip app"), by_dwarf) << linker;
  }
}

}  // namespace
}  // namespace perftally::testing
