#include "launch/environment/path_search.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace perftally::tool {

std::string search_path() {
  const char* path = std::getenv("PATH");
  return path != nullptr ? path : "/bin:/usr/bin";
}

std::vector<std::string> candidates_for(const std::string& program, const std::string& path) {
  if (program.empty() || program.find('/') != std::string::npos) return {program};
  std::vector<std::string> files;
  for (const std::string_view directory : split(path, ':'))
    files.push_back(directory.empty() ? program : std::string{directory} + '/' + program);
  return files;
}

std::string locate(const std::string& program, const std::string& path) {
  for (const std::string& file : candidates_for(program, path)) {
    struct stat status {};
    if (stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(file.c_str(), X_OK) == 0)
      return file;
  }
  return program;
}

bool may_be_privileged(const std::string& program) {
  const std::string file = locate(program);
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return false;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != geteuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getegid()) ||
         access(file.c_str(), R_OK) != 0 ||
         (geteuid() != 0 && getxattr(file.c_str(), "security.capability", nullptr, 0) > 0);
}

}  // namespace perftally::tool
