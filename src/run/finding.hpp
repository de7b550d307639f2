// What `doctor` and `selftest` report.
#pragma once

#include <string>
#include <vector>

#include "run/report.hpp"

namespace perftally::run {

enum class Verdict { ok, no, skip };

struct Finding {
  std::string name;
  Verdict verdict = Verdict::skip;
  std::string detail;
  std::string fix;

  /// From a reason in the form of Error::message().
  static Finding from_reason(std::string name, Verdict verdict, std::string_view reason) {
    constexpr std::string_view mark = "; fix: ";
    const std::size_t at = reason.find(mark);
    const std::string_view fix = at == reason.npos ? "" : reason.substr(at + mark.size());
    return {std::move(name), verdict, std::string{reason.substr(0, at)}, std::string{fix}};
  }
};

struct Findings {
  MachineReport machine;
  std::vector<Finding> checks;
  std::string works_now;  ///< A command to try, if there is one to suggest.
};

}  // namespace perftally::run
