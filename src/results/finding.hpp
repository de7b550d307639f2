// What `doctor` and `selftest` report.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

enum class Verdict { ok, no, skip };

struct Finding {
  std::string name;
  Verdict verdict = Verdict::skip;
  std::string detail;
  std::string fix;

  static Finding failure(std::string name, const Error& error) {
    return {std::move(name), Verdict::no, error.cause, error.fix};
  }
  static Finding from_reason(std::string name, Verdict verdict, const std::string& reason) {
    auto [cause, fix] = split_reason(reason);
    return {std::move(name), verdict, std::move(cause), std::move(fix)};
  }
};

struct Findings {
  MachineSummary machine;
  std::vector<Finding> checks;
  std::string works_now;  ///< A command to try, if there is one to suggest.
};

}  // namespace perftally::tool
