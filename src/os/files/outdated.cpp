#include "os/files/outdated.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "os/files/output_file.hpp"

namespace perftally::os {
namespace {

/// 1981-01-01 UTC. Reproducible archives use 1970 or 1980, and FAT has no earlier date.
constexpr time_t outdated_time = 347'155'200;

}  // namespace

bool mark_outdated(const std::string& path) {
  struct stat status {};
  if (is_stream(path) || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return true;
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_sec = outdated_time}}};
  return utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0;
}

bool is_outdated(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_mtim.tv_sec == outdated_time;
}

}  // namespace perftally::os
