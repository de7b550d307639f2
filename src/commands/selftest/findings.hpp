// The outcomes of the checks that `doctor` and `selftest` make, and how they are printed.
#pragma once

#include "base/result.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

enum class CheckStatus { ok, no, skip };

/// The outcome of one check.
struct Finding {
  std::string name;
  CheckStatus status = CheckStatus::skip;
  std::string detail;
  std::string fix;

  static Finding failure(std::string name, const Error& error) {
    return {std::move(name), CheckStatus::no, error.cause, error.fix};
  }
  /// `reason` is in the form of Error::message().
  static Finding from_reason(std::string name, CheckStatus status, const std::string& reason) {
    auto [cause, fix] = split_reason(reason);
    return {std::move(name), status, std::move(cause), std::move(fix)};
  }
};

struct Findings {
  MachineSummary machine;
  std::vector<Finding> checks;
  std::string works_now;  ///< A command to try, if there is one to suggest.
};

std::string findings_text(const Findings& findings);
std::string findings_json(const Findings& findings);

}  // namespace perftally::tool
