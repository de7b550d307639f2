// A program for the tool to count. Usage: subject NAME [ARGUMENT]...

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <latch>
#include <map>
#include <perftally/perftally.hpp>
#include <thread>

#include "support/pages.hpp"

namespace {

using perftally::Region;

void touch(std::size_t pages) { perftally::testing::FreshPages{pages}.touch(); }

void await_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(1000);
}

/// Two named threads. With an argument they exist first, and work once the file "go" does.
int threads(char** arguments) {
  std::latch named{2};
  const auto work = [&](const char* name, std::size_t pages) {
    pthread_setname_np(pthread_self(), name);
    if (arguments[0] != nullptr) std::ofstream{name} << gettid();
    named.count_down();
    if (arguments[0] != nullptr) await_file("go");
    for (int turn = 0; turn < 10; ++turn) touch(pages / 10), usleep(5000);
  };
  const std::jthread light{work, "light", 1000};
  const std::jthread heavy{work, "heavy", 10'000};
  named.wait();
  if (arguments[0] != nullptr) std::ofstream{"ready"}.flush();
  return 0;
}

/// Has only its second phase counted, as a program written for perf would.
int phases(char** /*arguments*/) {
  const int control = open("ctl", O_WRONLY);
  const int acknowledgements = open("ack", O_RDONLY);
  const auto send = [&](std::string_view command) {
    std::array<char, 5> answer{};
    return write(control, command.data(), command.size()) > 0 &&
           read(acknowledgements, answer.data(), answer.size()) == 5 &&
           std::string_view{answer.data()} == "ack\n";
  };
  touch(5000);
  bool obeyed = send("enable\n");
  touch(1000);
  obeyed = obeyed && send({"disable\0", 8}) && send("ping") && send("nonsense\n");
  touch(5000);
  return obeyed ? 0 : 1;
}

/// With "own" it chooses an event itself; with "die" it is killed inside a region.
int regions(char** arguments) {
  const std::string_view how = arguments[0] != nullptr ? arguments[0] : "";
  if (how == "own" && !perftally::configure_regions("minor-faults:u")) return 1;
  const auto parse = [] {
    const Region region{"parse, \"quickly\""};
    touch(1000);
  };
  {
    const Region all{"all"};
    touch(3000);
    parse();
    std::thread{parse}.join();
  }
  const Region last{"last"};
  if (how == "die") raise(SIGKILL);
  return how == "own" && !perftally::regions().at(0).inclusive["minor-faults:u"].value() ? 1 : 0;
}

/// Runs a command under a filter that answers a system call with an errno, as containers do.
template <unsigned Call>
int filtered(char** arguments) {
  std::array<sock_filter, 4> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, Call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<unsigned>(std::stoi(arguments[0]))),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    return 99;
  return execvp(arguments[1], arguments + 1);
}

/// Prints bytes from each of the kernel's sources of them, and an address.
int random_bytes(char** /*arguments*/) {
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), reinterpret_cast<void*>(getauxval(AT_RANDOM)), 8);  // NOLINT(*-to-ptr)
  if (getrandom(&words[1], 8, 0) != 8) return 1;
  std::uint64_t from_device = 0;
  std::ifstream{"/dev/urandom"}.read(reinterpret_cast<char*>(&from_device), sizeof from_device);
  std::cout << words[0] << ' ' << words[1] << ' ' << from_device << ' ' << &words << '\n';
  return 0;
}

/// Starts this many threads, one after another.
int churn(char** arguments) {
  for (int left = std::stoi(arguments[0]); left > 0; --left) std::thread{[] {}}.join();
  return 0;
}

int pages(char** arguments) { return touch(std::stoul(arguments[0])), 0; }

}  // namespace

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::map<std::string_view, int (*)(char**)> programs{
      {"threads", threads},
      {"phases", phases},
      {"regions", regions},
      {"filtered", filtered<SYS_perf_event_open>},
      {"no-personality", filtered<SYS_personality>},
      {"random", random_bytes},
      {"churn", churn},
      {"pages", pages}};
  return programs.at(argv[1])(argv + 2);
}
