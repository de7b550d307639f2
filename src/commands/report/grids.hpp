// A profile's tables as cells, which the text and the page lay out in their own ways.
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
    std::vector<std::string> cells;               ///< Any bytes.
    bool detail = false;                          ///< A part of the last row that is none.
    const profile::Function* function = nullptr;  ///< What its first symbol names.
  };

  std::string title;
  std::vector<Column> columns;  ///< The numbers first.
  std::vector<Row> rows;
  std::size_t left_out = 0;
  std::vector<std::string> notes;
};

std::vector<Grid> grids_of(const profile::EventProfile& event, const ProfileView& view);

/// What to say first about a recording, and about one of its events.
std::vector<std::string> headline_parts(const profile::Profile& profile);
std::vector<std::string> headline_parts(const profile::EventProfile& event);
/// The recorder's, without the path to it.
std::string command_text(const perfdata::Recording& recording);

/// 0 if the whole is.
double percent_of(std::uint64_t part, std::uint64_t whole);

/// The rows that pass the view's limits.
std::span<const profile::ProfileRow> shown_rows(const profile::ProfileTable& table,
                                                const profile::SampleTotals& all,
                                                const ProfileView& view);
std::span<const profile::FunctionValues> shown_rows(const profile::RegisterValues& values,
                                                    const ProfileView& view);
std::span<const profile::HotBranch> shown_rows(const std::vector<profile::HotBranch>& branches,
                                               const ProfileView& view);

}  // namespace perftally::tool
