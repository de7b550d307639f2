// Getting perftally as a Debian package, and through FetchContent.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class DebianPackage : public Tool {
 protected:
  void expect_passes(const std::string& script) {
    const Ran ran = sh("set -eo pipefail; PATH=$PWD/root/usr/bin:/usr/bin:/bin\n" + script);
    EXPECT_EQ(ran.status, 0) << script << '\n' << ran;
  }
};

// It is unpacked into the test's own directory. The host's packages are only looked at.
TEST_F(DebianPackage, HasWhatItNeedsAndCountsOutsideTheCheckout) {
  const Ran made = sh(R"sh(set -e; umask 077
      cpack --config "$BUILD/CPackConfig.cmake" -B "$PWD"
      dpkg -x perftally_*_"$(dpkg --print-architecture)".deb root)sh");
  ASSERT_EQ(made.status, 0) << made;

  // Each library that a binary names, for the dynamic loader or for dlopen, is a dependency.
  expect_passes(R"sh(depends=$(dpkg -f ./*.deb Depends)
      dpkg-checkbuilddeps -I -d "$depends" <(printf 'Source: x\n\nPackage: x\nArchitecture: any\n')
      names=$(strings root/usr/bin/perftally root/usr/lib/*.so | grep -xE 'lib[^ ]+\.so\.[0-9.]+')
      [[ $names == *libdw* && $names == *libstdc++* ]]
      for name in $(grep -v libperftally <<<"$names" | sort -u); do
        package=$(dpkg -S "*/lib/$(uname -m)-linux-gnu/$name" | cut -d: -f1)
        [[ " $depends," == *" $package"[\ ,]* ]] || { echo "$name: no $package in $depends"; exit 1; }
      done)sh");
  expect_passes(
      R"sh(! dpkg -c ./*.deb | grep -vE '^(-rw-r--r--|[-d]rwxr-xr-x|lrwxrwxrwx) root/root ')sh");
  expect_passes(R"sh(! grep -rlF -e "$BUILD/lib" -e "$BUILD/bin" root)sh");
  expect_passes(R"sh(cd root/usr/share
      test -s doc/perftally/copyright -a -s doc/perftally/docs/reference/stat.md
      ls man/man1/perftally{,-stat}.1.gz bash-completion/completions/perftally \
        zsh/vendor-completions/_perftally fish/vendor_completions.d/perftally.fish)sh");
  expect_passes(R"sh(export PKG_CONFIG_PATH=$PWD/root/usr/lib/pkgconfig
      cc root/usr/share/doc/perftally/examples/region_c.c $(pkg-config --cflags --libs perftally)
      ./a.out)sh");

  if (!has_translator) return;
  directory.write("loop.s", R"(.globl _start
      _start: mov $1000, %ecx
      again: dec %ecx; jnz again
      mov $60, %eax; xor %edi, %edi; syscall
)");
  expect_passes(R"sh(cc -nostdlib -static loop.s -o loop
      perftally stat --engine soft -e instructions -x, -o counted ./loop)sh");
  EXPECT_THAT(directory.read("counted"), ContainsRegex("(^|\n)2004,,instructions"));
}

// The repository is made from the files as they are, whether or not they are in git.
TEST_F(Tool, FetchContentBuildsOnlyTheLibraryAndCountsARegion) {
  directory.write("user/CMakeLists.txt", R"cmake(cmake_minimum_required(VERSION 3.25)
      project(user C CXX)
      set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
      function(write_settings file)
        get_cmake_property(names VARIABLES)
        list(FILTER names INCLUDE REGEX "^(CMAKE|CPACK|BUILD)_")
        list(FILTER names EXCLUDE REGEX "ASM|^CMAKE_(CURRENT|MATCH|HAVE|PARENT)_")
        list(REMOVE_DUPLICATES names)
        foreach(name IN LISTS names)
          file(APPEND ${CMAKE_BINARY_DIR}/${file} "${name}=${${name}}\n")
        endforeach()
      endfunction()

      include(FetchContent)
      FetchContent_Declare(perftally GIT_REPOSITORY ${url} GIT_TAG main)
      write_settings(before)
      FetchContent_MakeAvailable(perftally)
      write_settings(after)
      add_executable(region region.cpp)
      target_compile_options(region PRIVATE -O2)
      target_link_libraries(region PRIVATE perftally::perftally))cmake");
  directory.write("user/region.cpp", R"(#include <cstdio>
      #include <perftally/perftally.hpp>
      int main() {
        auto counters = perftally::Counters::open("instructions:u", {.engine = ENGINE}).value();
        auto counts = counters.measure([] { asm volatile(".rept 10\n nop\n .endr" ::: "memory"); });
        std::printf("%lu", counts.at(0).value().value_or(999));
      })");
  const Ran built = sh(std::string{"engine="} + (has_translator ? "soft" : "automatic") + R"sh(
      set -e; export HOME=$PWD; unset "${!GIT_@}" "${!CMAKE_@}"
      sed -i "s/ENGINE/perftally::Engine::$engine/" user/region.cpp
      mkdir upstream
      cp -r "$SOURCE"/{CMakeLists.txt,cmake,data,include,kmod,src,translator} upstream
      git -C upstream init -qb main && git -C upstream add .
      git -C upstream -c user.name=test -c user.email=test@example.invalid commit -qm Import
      cmake -S user -B out -G Ninja -Durl="file://$PWD/upstream" \
        -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
      cmake --build out -j 2
      cmake --install out --prefix installed)sh");
  ASSERT_EQ(built.status, 0) << built;

  EXPECT_THAT(sh("out/region").out,
              has_translator ? ::testing::MatchesRegex("10") : ::testing::MatchesRegex("[0-9]+"));
  EXPECT_THAT(directory.read("out/before"), HasSubstr("CMAKE_BUILD_TYPE=\n"));
  EXPECT_EQ(sh("diff out/before out/after").out, "");
  EXPECT_FALSE(exists("installed") || exists("out/compile_commands.json"));
  EXPECT_EQ(sh("find out -name perftally -type f -o -name '*sampler*.so' -o -name 'CPack*'").out,
            "");
  // Nothing looked for the tool's dependencies, and no file included their headers.
  EXPECT_EQ(sh(R"(grep -E '^(BOOST|PERFTALLY_.*BPF|LIBEVENT|LIBIBERTY)' out/CMakeCache.txt
                  ninja -C out -t deps | grep -E '/include/(bpf/|elfutils/|event2/|libiberty|zstd)')")
                .out,
            "");
}

}  // namespace
}  // namespace perftally::testing
