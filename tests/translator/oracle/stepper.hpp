// The oracle: counts a program by single-stepping it with ptrace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/classifiers.hpp"

namespace perftally::testing {

struct Stepped {
  int status = -1;  ///< As a shell gives it.
  Events events;
};

/// Counts `command` with its threads and children, in `directory` and an empty environment. Its
/// standard output goes to the file `stepped` there. Like the translator, this answers rseq(2) with
/// ENOSYS.
///
/// Gives nothing if ptrace is denied. Throws if an instruction retires that `classify` does not
/// know. The caller must have no other child.
std::optional<Stepped> single_step(const std::vector<std::string>& command,
                                   const std::string& directory, const Classifier& classify);

}  // namespace perftally::testing
