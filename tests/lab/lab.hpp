// Runs a script in the emulated guest.
#pragma once

#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "support/shell.hpp"

namespace perftally::testing {

constexpr const char* allow_user_reads = "sysctl -qw kernel.perf_user_access=1\n";

/// `options` are those of scripts/lab; $G is the directory of the guest's programs.
inline Ran lab(const std::string& options, const std::string& script) {
  const TempDir directory;
  directory.write("script", script + '\n');
  Ran ran = shell(directory, "G=$SOURCE/tests/lab/guest\n\"$SOURCE/scripts/lab\" " + options +
                                 " --add script -- sh -e script");
  EXPECT_EQ(ran.status, 0) << ran;
  return ran;
}

/// The "NAME VALUE" lines that a guest's program printed.
class Facts {
 public:
  explicit Facts(const Ran& ran) {
    std::istringstream lines{ran.out};
    for (std::string name, value; lines >> name >> value;) facts_[name] = value;
  }

  [[nodiscard]] std::string text(const std::string& name) const {
    const auto found = facts_.find(name);
    return found == facts_.end() ? "(not printed: " + name + ")" : found->second;
  }
  std::int64_t operator[](const std::string& name) const { return std::stoll(text(name)); }

 private:
  std::map<std::string, std::string> facts_;
};

}  // namespace perftally::testing
