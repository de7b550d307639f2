#include "commands/stat/output.hpp"

#include <cerrno>
#include <filesystem>

#include "cli/console.hpp"
#include "commands/stat/file_names.hpp"
#include "os/files/output_file.hpp"
#include "results/saved_result.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

Result<void> check_function_output(const OutputOptions& options, const MeasureOptions& stat) {
  if (options.callgrind.empty()) {
    if (!stat.by_function || !options.save.empty() || (!options.json && options.separator.empty()))
      return {};
    return Error{Errc::invalid_argument, "-x and -j have no lines for functions",
                 "add --save FILE or --callgrind FILE, which have them all"};
  }
  for (const std::string& other : {options.path, options.save, stat.input}) {
    if (!os::same_file(options.callgrind, other)) continue;
    return Error{Errc::invalid_argument, "--callgrind names the file of -o, --save or --input",
                 "give each a file of its own"};
  }
  return os::check_replaceable(options.callgrind);
}

Result<void> check(const OutputOptions& options, const MeasureOptions& stat) {
  if (options.json && !options.separator.empty()) {
    return Error{Errc::invalid_argument, "-x and -j exclude each other", "drop one of them"};
  }
  if (options.separator.find_first_of("\"\r\n") != std::string::npos) {
    return Error{Errc::invalid_argument, "-x: a quote or a line end cannot separate fields",
                 "try -x,"};
  }
  if (os::same_file(options.path, options.save) || os::same_file(options.path, stat.input) ||
      os::same_file(options.save, stat.input)) {
    return Error{Errc::invalid_argument, "two of -o, --save and --input name the same file",
                 "give each a file of its own"};
  }
  PERFTALLY_TRY(check_function_output(options, stat));
  return options.save.empty() ? Result<void>{} : os::check_replaceable(options.save);
}

Result<OutputOptions> with_expanded_names(OutputOptions options) {
  auto path = expand_name("-o", options.path);
  PERFTALLY_TRY(path);
  auto save = expand_name("--save", options.save);
  PERFTALLY_TRY(save);
  auto callgrind = expand_name("--callgrind", options.callgrind);
  PERFTALLY_TRY(callgrind);
  options.callgrind = std::move(*callgrind);
  options.path = std::move(*path);
  options.save = std::move(*save);
  return options;
}

void warn_of_shared_files(const OutputOptions& typed) {
  if (const auto shared = shared_by_ranks("--save", typed.save)) warn(*shared);
  if (const auto shared = shared_by_ranks("--callgrind", typed.callgrind)) warn(*shared);
  if (const auto shared = shared_by_ranks("-o", typed.path); shared && !typed.append) warn(*shared);
}

}  // namespace

void withdraw_earlier_output(const OutputOptions& typed, const MeasureOptions& stat,
                             bool flags_are_right, std::optional<StaleFiles>& stale) {
  const auto expanded = [](const std::string& name) {
    const auto path = expand_name("", name);
    return path ? *path : "";
  };
  std::vector<std::string> inputs = stat.command;
  inputs.insert(inputs.end(), {stat.input, stat.prepare, stat.cleanup});
  const std::string path = expanded(typed.path);
  if (typed.append) inputs.push_back(path);
  const std::string save = expanded(typed.save);
  std::vector outputs{expanded(typed.callgrind)};
  // Rename the file instead of emptying it: the flag that failed may be a mistyped --append.
  if (!flags_are_right) outputs.push_back(path);
  stale.emplace(std::move(outputs), inputs, save);
  if (!flags_are_right || os::same_file(path, save)) return;
  // StatOutput::open reports a file that cannot be written.
  std::error_code ignored;
  if (!os::is_stream(path) && !is_needed(path, inputs))
    std::filesystem::resize_file(path, 0, ignored);
}

Result<StatOutput> StatOutput::open(const OutputOptions& typed, const MeasureOptions& stat) {
  auto expanded = with_expanded_names(typed);
  PERFTALLY_TRY(expanded);
  OutputOptions& options = *expanded;
  PERFTALLY_TRY(check(options, stat));
  warn_of_shared_files(typed);
  StatOutput output;
  if (!options.save.empty() && (options.save != typed.save || launcher_rank()))
    output.origin_ = own_origin();
  output.format_ = {.separator = options.separator == "\\t" ? "\t" : options.separator,
                    .interval = stat.interval.has_value(),
                    .thread = stat.per_thread,
                    .spread = stat.runs != 1,
                    .per = stat.per,
                    .grouping = stat.grouping,
                    .cgroup = !stat.cgroups.empty()};
  if (!options.path.empty()) {
    // The command may read this file, so it is emptied only at our first write.
    output.file_ = os::open_to_append(options.path);
    if (!output.file_) return os::cannot_write(errno, options.path);
    output.to_truncate_ = !options.append && !os::is_stream(options.path);
  }
  output.options_ = std::move(options);
  return output;
}

std::string StatOutput::lines(std::span<const CountRow> rows) const {
  return options_.json ? json_lines(rows, format_.per) : csv(rows, format_);
}

void StatOutput::write(std::string_view text) {
  if (std::exchange(to_truncate_, false) && ftruncate(file_.get(), 0) != 0) {
    written_ = system_error(errno, "cannot empty the file of -o", "add --append");
  }
  if (!written_) return;
  written_ = file_ ? os::write_all(file_.get(), text, options_.path)
                   : os::write_all(STDERR_FILENO, text, "the counts");
}

bool StatOutput::write_interval(std::span<const ResultSection> sections) {
  write(for_people() ? interval_text(sections, format_.per) : lines(rows_of(sections)));
  return written_.has_value();
}

Result<void> StatOutput::write_result(const RunResult& result) {
  write(for_people() ? as_text(result) : lines(final_rows_of(result, format_.interval)));
  // Notes would break the parser of a stream that they shared with the counts.
  if (!for_people() && file_ && !os::is_stream(options_.path)) {
    static_cast<void>(
        os::write_all(STDERR_FILENO, notes_text(texts_of(result.notes)), "the notes"));
  }
  if (!options_.save.empty())
    PERFTALLY_TRY(os::replace_file(options_.save, saved_result(result, origin_)));
  if (!options_.callgrind.empty()) {
    if (result.functions.empty()) {
      return Error{Errc::not_found, "--callgrind: nothing was counted, so no file was written",
                   "let the command run while counting is on"};
    }
    PERFTALLY_TRY(os::replace_file(options_.callgrind, callgrind(result)));
  }
  return written_;
}

}  // namespace perftally::tool
