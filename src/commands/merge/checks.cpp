#include "commands/merge/checks.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

using Indices = std::vector<std::size_t>;

constexpr const char* one_job =
    "merge the files of one job, each once; an earlier job or merge "
    "may have left its files under the same pattern";

/// Groups the indices of the sources by `key_of(index)`.
template <class KeyOf>
auto group_by(std::span<const SourceRun> sources, const KeyOf& key_of) {
  std::map<decltype(key_of(std::size_t{})), Indices> groups;
  for (std::size_t index = 0; index < sources.size(); ++index)
    groups[key_of(index)].push_back(index);
  return groups;
}

/// "A (rank 0); B (ranks 1-3)".
std::string list_groups(const std::map<std::string, Indices>& groups,
                        std::span<const SourceRun> sources) {
  constexpr std::size_t most = 3;
  std::vector<std::string> items;
  for (const auto& [key, which] : groups) {
    if (items.size() == most)
      return fmt::format("{}; and {} more", join(items, "; "), groups.size() - most);
    items.push_back(fmt::format("{} ({})", key, name_sources(which, sources)));
  }
  return join(items, "; ");
}

std::string command_of(const SourceRun& source) {
  return source.command.empty() ? "none" : '`' + join(source.command, " ") + '`';
}

std::optional<std::string> note_on_copies(std::span<const SourceRun> sources,
                                          const SectionSummer& total) {
  const auto groups = group_by(sources, [&](std::size_t index) {
    const SourceRun& source = sources[index];
    OptionalValues numbers = total.values_of(index);
    numbers.insert(numbers.end(), {source.elapsed_ns, source.origin.rank, source.origin.pid});
    return std::pair{source.origin.host, numbers};
  });
  for (const auto& [key, which] : groups) {
    if (which.size() < 2) continue;
    return fmt::format("{} and {} look like copies of one result, and both are in the sums",
                       sources[which[0]].file, sources[which[1]].file);
  }
  return std::nullopt;
}

std::optional<std::string> note_on_shared_cpus(std::span<const SourceRun> sources) {
  std::map<std::pair<std::string_view, int>, std::size_t> counted_by;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (!sources[index].job_rank()) continue;
    for (const int cpu : sources[index].cpus) {
      const auto [first, is_new] = counted_by.try_emplace({sources[index].origin.host, cpu}, index);
      if (is_new) continue;
      return fmt::format(
          "{} each counted all of CPU {} on {}, so the sums may hold its work more than once; "
          "fix: with -a, start one rank on each host",
          name_sources(Indices{first->second, index}, sources), cpu, sources[index].origin.host);
    }
  }
  return std::nullopt;
}

void note_missing_ranks(MergedResult& merged,
                        const std::map<std::uint64_t, const SourceRun*>& by_rank) {
  // If the launcher did not give the job's size, only ranks below the highest can be missed.
  const std::uint64_t ranks = merged.ranks.value_or(by_rank.rbegin()->first + 1);
  std::vector<RankRange> gaps;
  std::uint64_t next = 0;
  const auto reach = [&](std::uint64_t rank) {
    if (rank > next) gaps.push_back({next, rank - 1}), merged.missing_ranks += rank - next;
    next = rank + 1;
  };
  for (const auto& [rank, source] : by_rank) reach(rank);
  reach(ranks);
  if (gaps.empty()) return;
  merged.notes.emplace_back(
      fmt::format("the sums are not the whole job's: no file was given for {}", name_ranks(gaps)),
      NoteKind::uncounted_work);
}

}  // namespace

Result<void> check_each_file_once(std::span<const std::string> paths) {
  std::map<std::pair<dev_t, ino_t>, const std::string*> seen;
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) continue;  // Reading it will say why.
    const auto [first, is_new] = seen.try_emplace({status.st_dev, status.st_ino}, &path);
    if (is_new) continue;
    return Error{Errc::invalid_argument,
                 *first->second == path
                     ? fmt::format("{} is named twice", path)
                     : fmt::format("{} and {} are the same file", *first->second, path),
                 "name each file once"};
  }
  return {};
}

Result<void> check_ranks(MergedResult& merged) {
  std::map<std::uint64_t, const SourceRun*> by_rank;
  const SourceRun* sized = nullptr;
  for (const SourceRun& source : merged.sources) {
    const auto rank = source.job_rank();
    if (!rank) continue;
    if (const auto [first, is_new] = by_rank.try_emplace(*rank, &source); !is_new) {
      return Error{Errc::invalid_argument,
                   fmt::format("rank {} is there twice: from {} and from {}", *rank,
                               first->second->file, source.file),
                   one_job};
    }
    if (!source.origin.ranks) continue;
    if (sized != nullptr && source.origin.ranks != merged.ranks) {
      return Error{Errc::invalid_argument,
                   fmt::format("{} is from a job of {} ranks, and {} from one of {}", sized->file,
                               merged.ranks.value_or(0), source.file, *source.origin.ranks),
                   one_job};
    }
    sized = &source;
    merged.ranks = source.origin.ranks;
  }
  if (!by_rank.empty()) note_missing_ranks(merged, by_rank);
  return {};
}

std::vector<std::string> notes_on_sources(const MergedResult& merged) {
  const std::span sources{merged.sources};
  std::vector<std::string> notes;
  auto statuses = group_by(
      sources, [&](std::size_t at) { return fmt::format("exit {}", sources[at].exit_status); });
  statuses.erase("exit 0");
  if (!statuses.empty())
    notes.push_back("the sums include commands that failed: " + list_groups(statuses, sources));

  const auto note_difference = [&](std::string_view what, const auto& describe) {
    const auto groups = group_by(sources, [&](std::size_t at) { return describe(sources[at]); });
    if (groups.size() > 1)
      notes.push_back(fmt::format("the {} differ: {}", what, list_groups(groups, sources)));
  };
  note_difference("commands", command_of);
  note_difference("CPUs", [](const SourceRun& source) {
    return fmt::format("{} {}", source.machine.arch, source.machine.cpu);
  });
  return notes;
}

std::optional<std::string> note_on_double_counting(std::span<const SourceRun> sources,
                                                   const SectionSummer& total) {
  auto note = note_on_copies(sources, total);
  return note ? note : note_on_shared_cpus(sources);
}

}  // namespace perftally::tool
