#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "cli/profile_flags.hpp"
#include "cli/progress.hpp"
#include "cli/stale_files.hpp"
#include "commands/report/views.hpp"
#include "os/files/output_file.hpp"
#include "profile/profile.hpp"

namespace perftally::tool {
namespace {

using profile::GroupKey;

constexpr std::size_t rows_in_text = 25;
constexpr std::size_t rows_in_html = 200;

struct ReportOptions {
  ProfileFlags source;
  profile::AggregateOptions request;
  ProfileView view;
  std::optional<profile::GroupKeys> keys;
  std::optional<std::size_t> limit;
  bool json = false;
  bool folded = false;
  std::string html;

  [[nodiscard]] bool is_text() const { return html.empty() && !json && !folded; }
};

std::vector<CliFlag> flags_for(ReportOptions& options) {
  const auto by = store_parsed(options.keys, profile::parse_keys);
  const auto children = [&](bool wanted) {
    return [&options, wanted](const std::string&) {
      options.request.totals = wanted;
      options.request.order = wanted ? profile::RowOrder::by_total : profile::RowOrder::by_self;
      return Result<void>{};
    };
  };
  const auto limit = store_number(options.limit, 0, INT32_MAX);
  const auto percent_limit = [&](const std::string& text) -> Result<void> {
    options.view.min_percent = parse_double(text).value_or(-1);
    if (options.view.min_percent >= 0 && options.view.min_percent <= 100) return {};
    return Error{Errc::invalid_argument, fmt::format("cannot use '{}'", text),
                 "give a number from 0 to 100"};
  };
  return options.source.around(
      {{'e', "event", "EVENT", "only this event", store(options.request.event)},
       {0, "by", "KEYS",
        "group by function (the default), module, line, file, address, thread, process, command or "
        "cpu, or by several",
        by},
       {'s', "sort", "KEYS", "the same, under perf's name", by},
       {0, "children", nullptr, "sort by the total with callees", children(true)},
       {0, "no-children", nullptr, "leave that total out", children(false)},
       {0, "values", "REGISTER", "the register's commonest values in each function",
        store(options.request.values_of)},
       {0, "limit", "N", "rows in a table; 0 for all (default: 25 in text, 200 in HTML)", limit},
       {0, "percent-limit", "PERCENT", "leave out rows under this share", percent_limit},
       {0, "wide", nullptr, "do not shorten names to fit 80 columns",
        set(options.view.whole_names)},
       json_flag(options.json),
       {0, "folded", nullptr, "print a line for each stack, for other tools", set(options.folded)},
       {0, "html", "FILE", "write a page with a flame graph and the tables", store(options.html)},
       {0, "stdio", nullptr, nullptr, [](const std::string&) { return Result<void>{}; }}});
}

/// A user may mistake the FILE of `--html FILE` for the input, so no recording may be overwritten.
bool is_recording(const std::string& path, const std::string& input) {
  if (os::same_file(input == "-" ? "/proc/self/fd/0" : input, path)) return true;
  if (os::is_stream(path)) return false;
  // The data.N files that `perf record --threads` writes have no header to recognise them by.
  const std::string name = path.substr(path.rfind('/') + 1);
  if (name == "data" || name.starts_with("data.")) {
    if (access(path.c_str(), F_OK) == 0 && os::same_file(input + '/' + name, path)) return true;
  }
  return perfdata::Reader::open(path).has_value();
}

Result<void> check(const ReportOptions& options) {
  if (int{options.json} + int{options.folded} + int{!options.html.empty()} > 1) {
    return Error{Errc::invalid_argument, "--json, --folded and --html do not go together",
                 "choose one"};
  }
  if (options.folded && (options.keys || options.limit || options.view.min_percent > 0 ||
                         !options.request.values_of.empty())) {
    return Error{Errc::invalid_argument, "--folded prints every stack, and no table",
                 "drop --by, --values and the limits"};
  }
  if (options.html.empty() || options.html == "-") return {};
  if (is_recording(options.html, options.source.path())) {
    return Error{Errc::invalid_argument,
                 "--html would overwrite the recording " + printable(options.html),
                 "name the input with -i, and the page as in --html profile.html"};
  }
  return os::check_replaceable(options.html);
}

/// What has to be added up for the chosen form of output.
profile::AggregateOptions request_for(const ReportOptions& options) {
  profile::AggregateOptions request = options.request;
  const bool page = !options.html.empty();
  const bool only_values = options.is_text() && !request.values_of.empty() && !options.keys;
  if (options.keys) request.groupings.push_back(*options.keys);
  if (page) {
    for (const GroupKey key :
         {GroupKey::function, GroupKey::module, GroupKey::line, GroupKey::thread}) {
      if (options.keys != profile::GroupKeys{key}) request.groupings.push_back({key});
    }
  } else if (!options.keys && !options.folded && !only_values) {
    request.groupings.push_back({GroupKey::function});
  }
  request.totals = request.totals && !request.groupings.empty();
  request.stacks = page || options.folded;
  request.hardware_details = !options.folded && !only_values;
  request.symbols = options.source.symbols;
  return request;
}

ProfileView view_for(const ReportOptions& options) {
  ProfileView view = options.view;
  view.file = options.source.path() == "-" ? "standard input" : options.source.path();
  view.order = options.request.order;
  const std::size_t default_rows = options.is_text() ? rows_in_text : rows_in_html;
  const std::size_t limit = options.limit.value_or(options.json ? 0 : default_rows);
  if (limit != 0) view.max_rows = limit;
  return view;
}

Result<void> print_folded(profile::Profile& profile) {
  if (profile.events.empty()) return {};
  const auto& event = *std::ranges::max_element(
      profile.events, {}, [](const profile::EventProfile& one) { return one.all.samples; });
  if (profile.events.size() > 1) {
    profile.warnings.push_back({Errc::invalid_argument,
                                fmt::format("these are the stacks of {} only", event.name),
                                "choose among the recording's events with -e"});
  }
  return write_folded(event.stacks, print);
}

Result<void> show(profile::Profile& profile, const ReportOptions& options) {
  if (options.folded) return print_folded(profile);
  const ProfileView view = view_for(options);
  if (options.json) return print(json(profile, view));
  if (options.is_text()) return print(text(profile, view));
  const std::string page = html(profile, view);
  return options.html == "-" ? print(page) : os::replace_file(options.html, page);
}

Result<void> report(std::span<char*> arguments, std::optional<StaleFiles>& stale) {
  ReportOptions options;
  const auto operands = parse({.command = "report",
                               .summary = "Shows where the samples of a perf.data file fell.",
                               .flags = flags_for(options)},
                              arguments);
  if (operands && !*operands) return {};
  if (options.html != "-" && !is_recording(options.html, options.source.path()))
    stale.emplace(std::vector{options.html}, std::vector<std::string>{});
  PERFTALLY_TRY(operands);
  PERFTALLY_TRY(check(options));

  auto reader = options.source.open();
  PERFTALLY_TRY(reader);
  ProgressLine progress{"Reading samples"};
  auto profile = profile::aggregate(
      *reader, request_for(options),
      [&](std::uint64_t done, std::uint64_t total) { progress.update(done, total); });
  progress.clear();
  PERFTALLY_TRY(profile);
  PERFTALLY_TRY(show(*profile, options));
  // Warnings come last, so that a long table does not push them off the screen.
  static_cast<void>(os::write_all(STDERR_FILENO, warnings_text(profile->warnings), "the warnings"));
  return {};
}

}  // namespace

int report_command(std::span<char*> arguments) {
  std::optional<StaleFiles> stale;  // Its destructor warns, after any error has been printed.
  return status_of([&] { return report(arguments, stale); });
}

}  // namespace perftally::tool
