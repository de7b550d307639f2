// Formats a profile's tables as grids of strings, which the text and HTML views then lay out.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/report/views.hpp"

namespace perftally::tool {

struct Grid {
  enum class Kind { share, number, symbol, text };

  struct Column {
    std::string title;
    Kind kind = Kind::text;

    [[nodiscard]] bool numeric() const { return kind == Kind::share || kind == Kind::number; }
  };

  struct Row {
    std::vector<std::string> cells;  ///< Not yet escaped, and possibly not UTF-8.
    bool detail = false;             ///< A sub-row of the nearest ordinary row above it.
    const profile::Function* function = nullptr;  ///< The function in the first symbol column.
  };

  std::string title;
  std::vector<Column> columns;  ///< Numeric columns come first.
  std::vector<Row> rows;
  std::size_t left_out = 0;
  std::vector<std::string> notes;
};

std::vector<Grid> grids_of(const profile::EventProfile& event, const ProfileView& view);

/// The phrases of the headline for a recording, or for one event, such as "1,000 samples".
std::vector<std::string> headline_parts(const profile::Profile& profile);
std::vector<std::string> headline_parts(const profile::EventProfile& event);
/// The recorder's command line, without the directory of its program.
std::string command_text(const perfdata::Recording& recording);

/// Returns 0 if `whole` is 0.
double percent_of(std::uint64_t part, std::uint64_t whole);

/// The leading rows that pass --limit and --percent-limit.
std::span<const profile::ProfileRow> shown_rows(const profile::ProfileTable& table,
                                                const profile::SampleTotals& all,
                                                const ProfileView& view);
std::span<const profile::FunctionValues> shown_rows(const profile::RegisterValues& values,
                                                    const ProfileView& view);
std::span<const profile::HotBranch> shown_rows(const std::vector<profile::HotBranch>& branches,
                                               const ProfileView& view);

}  // namespace perftally::tool
