// Code that is changed from outside the command: the count is flagged, and only then.

#include "translated.hpp"

namespace perftally::testing {
namespace {

class StaleCode : public Translated {
 protected:
  void SetUp() override {
    Translated::SetUp();
    directory.write("value.s", R"(.globl value
        value: mov $0x41414141, %eax; ret
        .section .note.GNU-stack)");
    // It calls the library after each of two pauses, and then ends as its argument says.
    directory.write("main.c", R"(
        #include <dlfcn.h>
        #include <signal.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <sys/prctl.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int count, char** words) {
          void* library = dlopen("./libvalue.so", RTLD_NOW);
          int (*value)(void) = dlsym(library, "value");
          value();
          if (!strcmp(words[1], "fork") && fork()) _exit(wait(NULL) < 0);
          prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
          for (int pause = 0; pause < 2; ++pause) {
            value();
            dprintf(1, "%d %ld\n", getpid(), (long)value + 1);
            read(0, &(char){0}, 1);
          }
          if (!strcmp(words[1], "kill")) raise(SIGKILL);
          if (!strcmp(words[1], "exec")) execl("/bin/true", "true", NULL);
          if (!strcmp(words[1], "dlclose")) dlclose(library);
          if (!strcmp(words[1], "mprotect")) mprotect((void*)((long)value & -4096), 1, PROT_NONE);
          if (!strcmp(words[1], "flush")) signal(SIGSEGV, _exit);
          _exit(0);
        })");
    prepare("cc -shared value.s -o original.so; cc -w main.c -o main -ldl; mkfifo in out");
  }

  /// Runs the shell commands `first` and `second` outside the counted program, in its pauses.
  void run_beside(const std::string& ending, const std::string& first,
                  const std::string& second = ":") {
    directory.write("beside", fmt::format(R"(
        rm -f libvalue.so; cp original.so libvalue.so; touch -d yesterday libvalue.so
        offset=$(grep -obUa AAAA libvalue.so | cut -d: -f1)
        put() {{ printf $1 | dd of=$2 bs=1 seek=$3 conv=notrunc status=none; }}
        "$BUILD/bin/perftally" stat --engine soft -o report --save saved \
          -e instructions,branches,conditional-branches,loads,stores,atomics -- ./main {} <in >out &
        exec 3>in 4<out
        read pid address <&4; {} || exit; echo >&3
        read pid address <&4; {} || exit; echo >&3
        wait)",
                                          ending, first, second));
    ran = sh("timeout -s KILL 60 sh beside");
  }

  void expect_flagged(const std::string& culprit) {
    ASSERT_EQ(ran.status, 0) << ran;
    expect_partial();
    EXPECT_THAT(directory.read("report"), HasSubstr("overwritten"));
    EXPECT_THAT(load()["notes"].dump(), HasSubstr(culprit));
  }

  bool has_birth_times() { return sh("stat -c %W original.so").out != "0\n"; }

  Ran ran;
};

TEST_F(StaleCode, AnOverwrittenLibraryIsFlagged) {
  // With its name gone, only the bytes show the change.
  run_beside("exit", "put B libvalue.so $offset", "rm libvalue.so");
  expect_flagged("/main");
}

TEST_F(StaleCode, AlsoIfTheProcessIsKilledOrTheChangeIsUndone) {
  if (!has_birth_times()) GTEST_SKIP() << "this file system keeps no birth times";
  run_beside("kill", "put B libvalue.so $offset");
  expect_flagged("/libvalue.so");
  run_beside("exit", "put B libvalue.so $offset", "put A libvalue.so $offset");
  expect_flagged("/libvalue.so");
}

TEST_F(StaleCode, ALibraryThatIsCutShortIsFlagged) {
  run_beside("exit", ":", "truncate -s 0 libvalue.so; rm libvalue.so");
  expect_flagged("/main");
}

TEST_F(StaleCode, APatchThroughProcIsFlaggedHoweverTheCodeEnds) {
  for (const char* ending : {"exit", "exec", "dlclose", "mprotect", "flush", "fork"}) {
    SCOPED_TRACE(ending);
    run_beside(ending, "put B /proc/$pid/mem $address");
    if (ran.status == 1) GTEST_SKIP() << "no write through /proc here: " << ran;
    expect_flagged("/main");
  }
}

TEST_F(StaleCode, ALibraryThatIsReplacedOrLinkedIsNotFlagged) {
  run_beside("dlclose", "ln libvalue.so link; chmod 700 link; rm link",
             "cp original.so new; put B new $offset; mv new libvalue.so");
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_GT(counted().of[0], 0);
}

TEST_F(StaleCode, NorIsOneThatTheCommandRebuildsBetweenItsUses) {
  directory.write("script", R"(use() { ./main exit </dev/null >/dev/null; sleep 0.02; }
      cp original.so libvalue.so; use
      cp original.so libvalue.so; use
      touch -c -d yesterday libvalue.so; use
      rm libvalue.so; cp original.so libvalue.so; use)");
  EXPECT_EQ(translated("sh -e script").status, 0);
  EXPECT_GT(counted().of[0], 0);
}

}  // namespace
}  // namespace perftally::testing
