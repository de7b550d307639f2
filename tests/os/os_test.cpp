// Lists of CPUs, /proc, reading and replacing files, and blocking signals.

#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "os/files/output_file.hpp"
#include "os/process_info.hpp"
#include "os/signals_blocked.hpp"
#include "os/worker.hpp"
#include "support/files.hpp"

namespace perftally {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

TEST(CpuLists, RoundTrip) {
  EXPECT_EQ(os::format_cpu_list({0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
  for (const char* bad : {"3-1", "a", "1,,2", "1-2-3", "0-99999999"})
    EXPECT_FALSE(os::parse_cpu_list(bad)) << bad;
  EXPECT_TRUE(rc::check([](const std::set<std::uint8_t>& cpus) {
    const os::CpuList list(cpus.begin(), cpus.end());
    RC_ASSERT(os::parse_cpu_list(os::format_cpu_list(list)).value() == list);
  }));
}

TEST(ProcessInfo, ANameMayHoldParenthesesAndSpaces) {
  const testing::TempDir root;
  root.write("proc/9/task/9/stat", "9 (a) Z 1 (b) S 42 9 9 0\n");
  const auto status = os::thread_status(os::FileTree{root.path()}, 9).value();
  EXPECT_EQ(status.name, "a) Z 1 (b");
  EXPECT_EQ(status.parent, 42);
  EXPECT_FALSE(status.ended);
}

TEST(ReplaceFile, KeepsTheOldFileWhenTheNewOneDoesNotFit) {
  const testing::TempDir directory;
  const std::string path = directory.write("result", "old");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{100, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto replaced = os::replace_file(path, std::string(1000, 'n'));
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);

  ASSERT_FALSE(replaced);
  EXPECT_THAT(replaced.error().message(), HasSubstr(path));
  EXPECT_EQ(directory.read("result"), "old");
  EXPECT_EQ(os::FileTree{}.list(directory.path()).size(), 1);
}

TEST(ReplaceFile, FollowsALinkAndKeepsTheMode) {
  const testing::TempDir directory;
  fs::permissions(directory.write("real", "old"), fs::perms{0640});
  fs::create_symlink("real", directory / "link");
  ASSERT_TRUE(os::replace_file(directory / "link", "new"));
  EXPECT_TRUE(fs::is_symlink(directory / "link"));
  EXPECT_EQ(directory.read("real"), "new");
  EXPECT_EQ(fs::status(directory / "real").permissions(), fs::perms{0640});
  EXPECT_TRUE(os::same_file(directory / "link", directory / "./real"));
}

TEST(ReplaceFile, IsCheckedWithoutLeavingAnything) {
  const testing::TempDir directory;
  EXPECT_TRUE(os::check_replaceable(directory / "new"));
  EXPECT_FALSE(os::check_replaceable(directory / "missing/new"));
  EXPECT_FALSE(os::check_replaceable(directory / "missing/"));
  EXPECT_FALSE(os::check_replaceable(directory.path()));
  EXPECT_TRUE(fs::is_empty(directory.path()));
}

TEST(ProcessInfo, DescribesThisProcess) {
  const auto status = os::process_status(getpid()).value();
  EXPECT_EQ(status.parent, getppid());
  EXPECT_EQ(status.session, getsid(0));
  EXPECT_FALSE(status.exiting);
  EXPECT_FALSE(os::process_status(0));
}

TEST(ReadText, NormalisesUtf8AndRefusesUtf16) {
  const testing::TempDir directory;
  EXPECT_EQ(os::read_text(directory.write("8", "\xef\xbb\xbfx\r\ny\rz\n"), 100).value(),
            "x\ny\nz\n");
  EXPECT_THAT(os::read_text(directory.write("16", "\xff\xfex"), 100).error().fix,
              HasSubstr("iconv"));
  EXPECT_THAT(os::read_text(directory / "8", 4).error().cause, HasSubstr("limit of 4 bytes"));
}

bool is_blocked(int signal) {
  sigset_t mask{};
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

TEST(Signals, AreBlockedInAScopeApartFromTheExceptions) {
  {
    const os::SignalsBlocked blocked{SIGSEGV};
    EXPECT_TRUE(is_blocked(SIGUSR1));
    EXPECT_FALSE(is_blocked(SIGSEGV));
  }
  EXPECT_FALSE(is_blocked(SIGUSR1));
}

TEST(Signals, AreBlockedInAWorkerAndNotInItsCreator) {
  bool blocked = false;
  ASSERT_TRUE(os::Worker{}.start([&] { blocked = is_blocked(SIGUSR1); }));
  EXPECT_TRUE(blocked);
  EXPECT_FALSE(is_blocked(SIGUSR1));
}

}  // namespace
}  // namespace perftally
