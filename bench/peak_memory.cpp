// Usage: peak_memory COMMAND...
// Prints the most memory, in MiB, that the command and its descendants held at one time. It looks
// every few milliseconds. The peak RSS would miss the parts of memory files that are not mapped,
// and the sum over processes.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// Of a process that may end at any moment.
std::vector<fs::path> entries(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry{directory, error}; !error && entry != end(entry);
       entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

void add_family(const fs::path& process, std::vector<fs::path>& family) {
  family.push_back(process);
  for (const fs::path& thread : entries(process / "task")) {
    std::ifstream children{thread / "children"};
    for (std::string child; children >> child;) add_family("/proc/" + child, family);
  }
}

/// The KiB in each open memory file, by inode.
using MemoryFiles = std::map<ino_t, long>;

void add_memory_files(const fs::path& process, MemoryFiles& files) {
  for (const fs::path& descriptor : entries(process / "fd")) {
    std::error_code error;
    struct stat file {};
    if (fs::read_symlink(descriptor, error).string().starts_with("/memfd:") &&
        stat(descriptor.c_str(), &file) == 0)
      files[file.st_ino] = file.st_blocks / 2;
  }
}

/// The process's share of the pages that it maps, but for those of `files`.
long mapped_kib(const fs::path& process, const MemoryFiles& files) {
  std::ifstream mappings{process / "smaps"};
  long total = 0;
  bool in_files = false;
  for (std::string line; std::getline(mappings, line);) {
    ino_t inode = 0;
    if (std::sscanf(line.c_str(), "%*x-%*x %*s %*s %*s %lu", &inode) == 1)
      in_files = files.contains(inode) && line.find("/memfd:") != std::string::npos;
    if (line.starts_with("Pss:") && !in_files) total += std::stol(line.substr(4));
  }
  return total;
}

long kib_held_by(pid_t first) {
  std::vector<fs::path> family;
  add_family("/proc/" + std::to_string(first), family);
  MemoryFiles files;
  for (const fs::path& process : family) add_memory_files(process, files);
  long total = 0;
  for (const auto& [inode, kib] : files) total += kib;
  for (const fs::path& process : family) total += mapped_kib(process, files);
  return total;
}

}  // namespace

int main(int count, char** words) {
  if (count < 2 || !fs::exists("/proc/thread-self/children")) {
    std::fputs("usage: peak_memory COMMAND..., on a kernel with CONFIG_PROC_CHILDREN\n", stderr);
    return 2;
  }
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    execvp(words[1], words + 1);
    std::perror(words[1]);
    _exit(127);
  }
  long peak = 0;
  int status = 0;
  for (; waitpid(child, &status, WNOHANG) == 0; usleep(2000))
    peak = std::max(peak, kib_held_by(child));
  std::printf("%.1f\n", static_cast<double>(peak) / 1024);
  return status == 0 ? 0 : 1;
}
