// Saved translations make later processes faster, and change nothing else.

#include <filesystem>
#include <random>

#include "translated.hpp"

namespace perftally::testing {
namespace {

class Reuse : public Translated {
 protected:
  /// Prints the cache's files in a way that shows any write.
  std::string listing() { return sh("stat -c '%n %i %s %.9Y' cache/*.code").out; }

  Ran cached(const std::string& command, const std::string& cache = "cache") {
    return translated(command, "PERFTALLY_CACHE=" + cache);
  }

  Events repeatable_count(const std::string& command, const std::string& cache = "cache") {
    more_flags = "--repeatable";
    const Ran ran = cached(command, cache);
    EXPECT_EQ(ran.status, 0) << ran;
    return counted();
  }

  /// The instructions that the translator and the command take together.
  std::int64_t work_of(const std::string& command, const std::string& cache) {
    const Ran ran = cached("env PERFTALLY_CACHE=" + cache +
                               " perftally stat --engine soft -e instructions -o inner " + command,
                           "off");
    EXPECT_EQ(ran.status, 0) << ran;
    return row(load(), "instructions")["value"];
  }

  /// Enough fragments to be worth saving. The last one holds `mark`, and exits with 7.
  void assemble_marked(const std::string& before = "") {
    assemble(before + R"(
        .rept 8
        lea 1f(%rip), %rax; jmp *%rax; 1: nop
        .endr
        .globl marked; marked: movabs $0x4b52414d4b52414d, %rdx
        mov $60, %eax; mov $7, %edi; syscall)");
  }
  static constexpr const char* mark = "MARKMARK";
  bool cache_holds(const std::string& text) {
    return sh("grep -qr " + text + " cache").status == 0;
  }

  /// Changes the cache with `script`. The next run must count as before, and repair the cache.
  void expect_repaired(const std::string& script) {
    SCOPED_TRACE(script);
    const Events before = repeatable_count(command);
    prepare(script);
    const std::string changed = listing();
    EXPECT_EQ(repeatable_count(command), before);
    const std::string repaired = listing();
    EXPECT_NE(repaired, changed);
    EXPECT_EQ(repeatable_count(command), before);
    EXPECT_EQ(listing(), repaired);
  }

  /// grep installs a fault handler, and parses /proc/self/maps.
  static constexpr const char* command = "grep -c root /etc/passwd";
};

TEST_F(Reuse, AWarmRunCountsTheSameAndHasNothingToSave) {
  const Events cold = repeatable_count(command);
  const std::string saved = listing();
  EXPECT_NE(saved, "");
  EXPECT_EQ(repeatable_count(command), cold);
  EXPECT_EQ(listing(), saved);
  EXPECT_EQ(repeatable_count(command, "off"), cold);
}

TEST_F(Reuse, TheProgramSeesTheSameMappingsAndDescriptors) {
  more_flags = "--repeatable";
  // The later columns differ in any two runs, for the ledger.
  const std::string look = "sh -c 'cut -d\\  -f1,2 /proc/self/maps /proc/$$/maps; ls /proc/$$/fd'";
  const Ran cold = cached(look);
  EXPECT_THAT(cold.out, HasSubstr("r-xp"));
  EXPECT_EQ(cached(look).out, cold.out);
  EXPECT_EQ(cached(look, "off").out, cold.out);
}

TEST_F(Reuse, ALaterRunNeedNotTranslate) {
  const std::int64_t cold = work_of("perl -e 1", "cache");
  EXPECT_LT(work_of("perl -e 1", "cache"), cold * 2 / 3);
}

TEST_F(Reuse, WithTheCacheOffProcessesStillShareTheirTranslations) {
  const auto of_runs = [&](int runs) {
    return work_of(fmt::format("sh -c 'for i in $(seq {}); do perl -e 1; done'", runs), "off");
  };
  const std::int64_t one = of_runs(1);
  EXPECT_LT(of_runs(2) - one, (one - of_runs(0)) * 2 / 3);
  EXPECT_FALSE(exists("off"));
}

TEST_F(Reuse, TheRunsOwnTranslationsLieInANamelessFileOrElseInMemory) {
  const std::string files = "sh -c 'readlink /proc/$PPID/fd/*'";
  const std::string nameless = "/#[0-9]+ \\(deleted\\)";
  prepare("mkdir temporary");
  EXPECT_THAT(cached(files).out, ContainsRegex("/cache" + nameless));
  EXPECT_THAT(cached(files, "off TMPDIR=temporary").out, ContainsRegex("/temporary" + nameless));
  EXPECT_THAT(cached(files, "off TMPDIR=none").out, HasSubstr("memfd:perftally-translations"));
}

TEST_F(Reuse, ATruncatedFileIsReplaced) {
  expect_repaired("truncate -s -1 cache/*.code");
  expect_repaired("truncate -s 10 cache/*.code");
}

TEST_F(Reuse, ADamagedFileIsReplaced) {
  std::mt19937 random{1};
  for (int round = 0; round < 5; ++round) {
    expect_repaired(fmt::format(R"(for file in cache/*.code; do
        printf DAMAGE | dd of=$file bs=1 conv=notrunc seek=$(({} % ($(stat -c %s $file) - 6)))
      done)",
                                random()));
  }
}

TEST_F(Reuse, AnotherFilesTranslationsAreNotUsed) {
  expect_repaired("set -- cache/*.code; mv $1 first; mv $2 $1; mv first $2");
}

TEST_F(Reuse, AFileThatOthersMayWriteIsReplaced) {
  expect_repaired("chmod g+w cache/*.code");
  EXPECT_EQ(sh("stat -c %a cache/* | uniq").out, "600\n");
}

TEST_F(Reuse, AFileOfAnotherUserIsReplaced) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a file away";
  expect_repaired("chown 65534 cache/*.code");
}

TEST_F(Reuse, LinksAndPipesAreReplaced) {
  expect_repaired("set -- cache/*.code; mv $1 kept; ln -s ../kept $1; rm $2; mkfifo -m 600 $2");
}

TEST_F(Reuse, ADirectoryThatIsNotPrivateOrCannotBeMadeIsIgnored) {
  const Events expected = repeatable_count(command, "off");
  prepare("mkdir -m 770 cache; touch file");
  EXPECT_EQ(repeatable_count(command), expected);
  EXPECT_EQ(sh("ls cache").out, "");
  EXPECT_EQ(repeatable_count(command, "file/cache"), expected);
}

TEST_F(Reuse, TheEnvironmentSaysWhereTheCacheIs) {
  const std::string home = "-u PERFTALLY_CACHE -u XDG_CACHE_HOME HOME=$PWD";
  translated("true", home + " PERFTALLY_CACHE=off");
  EXPECT_FALSE(exists(".cache"));
  translated("true", home + " XDG_CACHE_HOME=$PWD/xdg");
  EXPECT_FALSE(exists(".cache"));
  translated("true", home);
  EXPECT_EQ(sh("stat -c %a xdg/perftally .cache/perftally").out, "700\n700\n");
  EXPECT_EQ(sh("ls xdg/perftally/*.code .cache/perftally/*.code").status, 0);
}

TEST_F(Reuse, RootLeavesNothingInAnotherUsersHome) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a directory away";
  prepare("mkdir home; chown 65534 home");
  for (const std::string setting : {"HOME=$PWD/home", "XDG_CACHE_HOME=$PWD/home/.cache"}) {
    EXPECT_EQ(translated("true", "-u PERFTALLY_CACHE -u XDG_CACHE_HOME " + setting).status, 0);
    EXPECT_EQ(sh("ls -A home").out, "") << setting;
  }
}

TEST_F(Reuse, AFileThatChangedWithItsTimeRestoredRunsItsNewCode) {
  assemble_marked();
  EXPECT_EQ(cached("./tiny").status, 7);
  EXPECT_TRUE(cache_holds(mark));
  prepare(R"(touch -r tiny then; perl -0777 -pe 's/\xbf\x07/\xbf\x08/' tiny >new
             dd if=new of=tiny conv=notrunc; touch -r then tiny)");
  EXPECT_EQ(cached("./tiny").status, 8);
}

/// A second store to a page that is still dirty changes none of the file's times.
TEST_F(Reuse, AFileThatChangedWithNoTraceRunsItsNewCode) {
  assemble_marked();
  // A file that is mapped for writing cannot be executed, but the dynamic loader can load it.
  prepare("ld -pie -dynamic-linker /lib64/ld-linux-x86-64.so.2 tiny.o -o tiny");
  directory.write("change.py", R"(
import mmap, subprocess
command = "perftally stat --engine soft -e instructions /lib64/ld-linux-x86-64.so.2 ./tiny"
with open("tiny", "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
at = memory.find(b"\xbf\x07") + 1
for status in 7, 8:
    memory[at] = status
    print(subprocess.run(command.split()).returncode)
)");
  EXPECT_EQ(sh("PERFTALLY_CACHE=cache python3 change.py").out, "7\n8\n");
  EXPECT_TRUE(cache_holds(mark));
}

TEST_F(Reuse, CodeThatTheProgramPatchesIsNeitherSavedNorReplaced) {
  assemble_marked(R"(
      cmpq $1, (%rsp); je 2f
      mov $10, %eax; mov $_start, %edi; mov $4096, %esi; mov $7, %edx; syscall
      movb $'P', marked + 2; movb $9, marked + 16
      mov $10, %eax; mov $5, %edx; syscall; 2:)");
  EXPECT_EQ(cached("./tiny patch").status, 9);
  EXPECT_FALSE(cache_holds("PARKMARK"));
  EXPECT_EQ(cached("./tiny").status, 7);
  EXPECT_TRUE(cache_holds(mark));
  EXPECT_EQ(cached("./tiny patch").status, 9);
}

TEST_F(Reuse, CodeThatAnOutsiderPatchesIsNotSaved) {
  // It prints its process id in binary, and waits for its input to end.
  assemble_marked(R"(
      mov $39, %eax; syscall; push %rax
      mov $1, %eax; mov $1, %edi; mov %rsp, %rsi; mov $4, %edx; syscall
      xor %eax, %eax; xor %edi, %edi; syscall)");
  const Ran ran = sh(R"sh(mkfifo in out
      PERFTALLY_CACHE=cache perftally stat --engine soft -e instructions ./tiny <in >out &
      exec 3>in; pid=$(od -An -td4 -N4 out | tr -d ' ')
      at=$((0x$(nm tiny | awk '/ marked/ { print $1 }') + 2))
      printf P | dd of=/proc/$pid/mem bs=1 seek=$at conv=notrunc || exit 77
      exec 3>&-; wait $!)sh");
  if (ran.status == 77) GTEST_SKIP() << "another process's memory cannot be written here";
  EXPECT_EQ(ran.status, 7) << ran;
  EXPECT_FALSE(cache_holds("PARKMARK"));
}

TEST_F(Reuse, AProcessInASandboxSavesNothing) {
  assemble_marked();
  prepare("chmod 755 .");
  int tried = 0;
  for (const std::string sandbox :
       {"unshare -U", "setpriv --reuid 65534", "setpriv --bounding-set -sys_boot", "chroot ."}) {
    if (native(sandbox + " ./tiny").status != 7) continue;
    ++tried;
    EXPECT_EQ(cached(sandbox + " ./tiny").status, 7) << sandbox;
    EXPECT_FALSE(cache_holds(mark)) << sandbox;
  }
  if (tried == 0) GTEST_SKIP() << "no sandbox can be entered here";
}

TEST_F(Reuse, AFilterNeverSeesTheCallsThatSave) {
  // The filter kills the process if it calls pwrite64.
  assemble_marked(R"(
      mov $157, %eax; mov $38, %edi; mov $1, %esi; xor %edx, %edx; xor %r10d, %r10d
      xor %r8d, %r8d; syscall
      mov $157, %eax; mov $22, %edi; mov $2, %esi; mov $2f, %edx; syscall
      .data; 2: .quad 4, 3f
      3: .long 0x20, 0, 0x01000015, 18, 6, 0x80000000, 6, 0x7fff0000; .text)");
  EXPECT_EQ(cached("./tiny").status, 7);
  EXPECT_EQ(counted().of[0], 40);
}

TEST_F(Reuse, ALimitOnFileSizesRaisesNoSignal) {
  assemble_marked();
  EXPECT_EQ(cached("sh -c 'ulimit -f 0; exec ./tiny'").status, 7);
}

TEST_F(Reuse, TheFilesUsedLongestAgoMakeRoom) {
  prepare(R"(mkdir -m 700 cache; cd cache; truncate -s 100M a.code b.code c.code notes.code other
             touch -d '3 days ago' b.code notes.code other; touch -d '2 days ago' a.code)");
  cached("true");
  EXPECT_EQ(sh("cd cache; ls ?.code notes.code other").out, "c.code\nnotes.code\nother\n");
  // The tally of later runs is kept without a look at the files.
  prepare("cd cache; truncate -s 256M c.code; truncate -s 64K perftally-usage");
  cached("ls");
  EXPECT_FALSE(exists("cache/c.code"));
}

TEST_F(Reuse, ConcurrentAndKilledRunsLeaveAUsableCache) {
  const std::string pipeline = "sh -c 'sort /etc/passwd | grep -c root'";
  const Events expected = repeatable_count(command, "off");
  directory.write("crowd", fmt::format(R"(
      export PERFTALLY_CACHE=cache
      for round in 1 2 3 4; do
        rm -f cache/*.code
        for limit in 0.01 0.02 0.03 0.04; do
          timeout -s KILL $limit perftally stat --engine soft -e instructions {0} &>/dev/null &
          perftally stat --engine soft -e instructions -o /dev/null {0} &
        done
        wait
      done | uniq -c | tr -s ' ')",
                                       pipeline));
  EXPECT_EQ(sh("bash crowd").out, " 16 " + native(pipeline).out);
  EXPECT_EQ(repeatable_count(command), expected);
}

}  // namespace
}  // namespace perftally::testing
