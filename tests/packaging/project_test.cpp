// The public headers, and the installed product.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

TEST_F(Tool, PublicHeadersStandAloneAndNeedNoThirdParty) {
  const Ran ran = sh(
      R"(set -e; cd "$SOURCE/include"; strict='-I. -fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror'
      for compiler in gcc clang; do
        echo '#include <perftally/perftally.h>' | $compiler -std=c99 $strict -xc -
        printf '#include <perftally/%s.hpp>\n' sampler perftally | $compiler -std=c++20 -fno-exceptions -fno-rtti $strict -xc++ -
      done
      ! grep -rE '#include' . | grep -v '/benchmark.hpp:#include <benchmark/' |
        grep -vE '<(perftally/.*|[a-z_]+|std(def|int)\.h)>')");
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Tool, TheLibraryExportsOnlyItsInterface) {
  const Ran ran = sh(R"(nm -DC --defined-only "$BUILD/lib/libperftally.so" | cut -c20-)");
  EXPECT_THAT(ran.out,
              AllOf(HasSubstr("perftally_open@@PERFTALLY_0.1"),
                    HasSubstr("perftally::Counters::open"), Not(HasSubstr("perftally::perf::")),
                    Not(HasSubstr("\nstd::")), Not(HasSubstr("fmt::"))));
  EXPECT_EQ(sh(R"(nm -DC --defined-only "$BUILD/lib/libperftally-sampler.so" | cut -c20- |
                  grep -vE '^perftally::Sample[rs]?::')")
                .out,
            "PERFTALLY_SAMPLER_0.1\n");
}

class Installed : public Stat {
 protected:
  /// Installs, and then moves the prefix.
  void SetUp() override {
    Stat::SetUp();
    const Ran ran = sh(
        R"(cmake --install "$BUILD" --prefix "$PWD/first" && mv first prefix && cp -r "$SOURCE/examples" .)");
    ASSERT_EQ(ran.status, 0) << ran;
  }

  void expect_examples_run(const std::string& build) {
    const Ran ran = sh("set -e; PATH=${PATH#*:}\n" + build +
                       "\nout/region; out/region_c; out/sampled_region; prefix/bin/perftally stat "
                       "out/named_regions");
    EXPECT_EQ(ran.status, 0) << ran;
    EXPECT_THAT(ran.out,
                AllOf(ContainsRegex("page-faults +[0-9]"), ContainsRegex("page-faults: [0-9]"),
                      ContainsRegex("[0-9] samples, ")));
    EXPECT_THAT(ran.err, HasSubstr("region sort"));
    EXPECT_THAT(sh("ldd out/region out/region_c").out,
                AllOf(HasSubstr(directory / "prefix/"), Not(HasSubstr("not found"))));
  }
};

TEST_F(Installed, ProgramsBuildWithCMake) {
  expect_examples_run(
      R"(cmake -S examples -B out -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"; cmake --build out)");
  EXPECT_EQ(sh(R"(grep -rlIF -e "$SOURCE" -e "$BUILD" -e "$PWD/first" prefix)").out, "");
}

TEST_F(Installed, ProgramsBuildWithPkgConfig) {
  expect_examples_run(
      R"sh(mkdir out; export PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name perftally.pc)")
      flags=$(pkg-config --cflags --libs perftally)
      cc -O2 examples/region_c.c $flags -o out/region_c
      g++ -std=c++20 -O2 examples/region.cpp $flags -o out/region
      g++ -std=c++20 examples/sampled_region.cpp $(pkg-config --cflags --libs perftally-sampler) -o out/sampled_region
      clang++ -std=c++20 -O2 examples/named_regions.cpp $flags -o out/named_regions)sh");
}

TEST_F(Installed, AProjectInCAloneBuildsWithCMake) {
  directory.write("c/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
      project(only_c C)
      find_package(perftally 0.1 REQUIRED)
      add_executable(region ../examples/region_c.c)
      target_link_libraries(region perftally::perftally))");
  const Ran ran = sh(
      R"(cmake -S c -B out -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" && cmake --build out && out/region)");
  EXPECT_THAT(ran.out, ContainsRegex("page-faults: [0-9]")) << ran;
}

// It only parses a name: counting would need the host's registers.
TEST_F(Installed, ProgramsWrittenForLibpfcOnlyRecompile) {
#ifndef __x86_64__
  GTEST_SKIP() << "libpfc is for x86-64";
#endif
  directory.write("old.c", R"(#include "libpfc.h"
      void region(PFC_CNT* counts) { PFCSTART(counts + 7); PFCEND(counts + 7); }
      int main(void) { return pfcParseCfg("*0xd0.0x81>=1:uk") != 0x014781D0; }
)");
  const Ran ran = sh(
      R"sh(set -eo pipefail
      export PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name perftally.pc)")
      flags="-Wall -Wextra -Wpedantic -Wshadow -Werror $(pkg-config --cflags --libs perftally-libpfc)"
      for compiler in gcc clang; do
        for how in '-std=c89 -O0' '-O2 -masm=intel -fPIC' '-xc++ -std=c++98 -O0 -masm=intel'; do
          $compiler $how old.c $flags -o old
          ./old
          objdump -d --no-show-raw-insn old | cut -f2 | sed -n '/lfence/,/ret/{s/ .*//;p}' |
            awk '/lfence/ { ++fences } fences < 4' | xargs
        done
      done | uniq -c
      ! clang --target=aarch64-linux-gnu -ffreestanding -w -E -Iprefix/include/perftally/compat old.c >/dev/null)sh");
  EXPECT_EQ(ran.status, 0) << ran;
  // All six have the same instructions, and nothing between the two macros.
  EXPECT_THAT(ran.out, ::testing::MatchesRegex(" *6 lfence( mov rdpmc sub sbb){7} lfence "
                                               "lfence mov lea( mov rdpmc mov mov){7}\n"));
  EXPECT_THAT(ran.err, HasSubstr("only x86-64"));
}

}  // namespace
}  // namespace perftally::testing
