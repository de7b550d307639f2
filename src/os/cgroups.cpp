#include "os/cgroups.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <regex.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"

namespace perftally::os {
namespace {

constexpr std::string_view root_name = "/";

struct Hierarchy {
  std::string directory;
  bool unified = false;
  bool whole = false;  ///< The mount shows the hierarchy's root, and not just a subtree.
};

/// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const bool escaped = field.size() >= 4 && field.front() == '\\';
    const auto code = escaped ? parse_unsigned(field.substr(1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field.front();
    field.remove_prefix(code ? 4 : 1);
  }
  return text;
}

/// "ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAG]... - TYPE SOURCE SUPER-OPTIONS"
std::optional<Hierarchy> hierarchy_in(std::string_view line, const FileTree& files) {
  const std::size_t dash = line.find(" - ");
  if (dash == std::string_view::npos) return std::nullopt;
  const auto mount = split(line.substr(0, dash), ' ');
  const auto filesystem = split(line.substr(dash + 3), ' ');
  if (mount.size() < 5 || filesystem.size() < 3) return std::nullopt;
  const bool unified = filesystem[0] == "cgroup2";
  const bool has_controller = std::ranges::count(split(filesystem[2], ','), "perf_event") > 0;
  if (!unified && !(filesystem[0] == "cgroup" && has_controller)) return std::nullopt;
  return Hierarchy{files.locate(unescape(mount[4])), unified, mount[3] == root_name};
}

Result<Hierarchy> find_hierarchy(const FileTree& files) {
  const std::string mounts = files.read("/proc/self/mountinfo").value_or("");
  // Prefer version 1: if it has the perf_event controller, version 2 does not.
  const auto rank = [](const Hierarchy& one) { return std::pair{!one.unified, one.whole}; };
  std::optional<Hierarchy> best;
  for (const std::string_view line : split(mounts, '\n')) {
    auto found = hierarchy_in(line, files);
    if (found && (!best || rank(*found) > rank(*best))) best = std::move(found);
  }
  if (best) return *best;
  return Error{Errc::not_found, "/proc/self/mountinfo shows no cgroup hierarchy with perf_event",
               "sudo mount -t cgroup2 none /sys/fs/cgroup"};
}

/// Normalises `path` to the form of Cgroup::name. Empty if it would lead out of the hierarchy.
std::string name_of(std::string_view path) {
  std::vector<std::string> steps;
  for (const std::string_view step : split(path, '/')) {
    if (step == "..") return {};
    if (!step.empty() && step != ".") steps.emplace_back(step);
  }
  return steps.empty() ? std::string{root_name} : join(steps, "/");
}

using Regex = std::shared_ptr<const regex_t>;

Result<Regex> compile(const std::string& pattern, int syntax) {
  auto compiled = std::make_unique<regex_t>();
  if (const int code = regcomp(compiled.get(), pattern.c_str(), syntax | REG_NOSUB)) {
    std::array<char, 128> why{};
    regerror(code, compiled.get(), why.data(), why.size());
    return Error{Errc::invalid_argument,
                 fmt::format("'{}' is neither a cgroup nor a regular expression: {}",
                             printable(pattern), why.data()),
                 "put a backslash before a character that should stand for itself"};
  }
  return Regex{compiled.release(), [](regex_t* regex) {
                 regfree(regex);
                 delete regex;
               }};
}

/// Whether `pattern` has an operator that the basic syntax would treat as a plain character.
bool looks_extended(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (std::string_view{"|+?({"}.find(pattern[at]) != std::string_view::npos) return true;
  }
  return false;
}

/// One item of the list. A pattern also selects a cgroup whose name equals the pattern's text.
struct Item {
  std::string text;
  std::string name;
  std::vector<Regex> patterns;

  [[nodiscard]] bool selects(const std::string& candidate) const {
    const auto matches = [&](const std::string& subject) {
      return std::ranges::any_of(patterns, [&](const Regex& pattern) {
        return regexec(pattern.get(), subject.c_str(), 0, nullptr, 0) == 0;
      });
    };
    const bool from_root = text.starts_with('/') || text.starts_with("^/");
    return candidate == name || matches(candidate) || (from_root && matches('/' + candidate));
  }
};

struct Directory {
  std::uint64_t id = 0;
  bool is_leaf = false;
};

std::optional<Directory> look_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return Directory{.id = status.st_ino, .is_leaf = status.st_nlink == 2};
}

/// Appends the names of a cgroup's children. Adds none if the directory has vanished.
void add_children(const std::string& path, std::string_view parent,
                  std::vector<std::string>& names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream{opendir(path.c_str()), closedir};
  if (!stream) return;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (entry->d_type != DT_DIR || name == "." || name == "..") continue;
    names.push_back(child_of(parent, name));
  }
}

}  // namespace

std::string child_of(std::string_view parent, std::string_view entry) {
  return parent == root_name ? std::string{entry} : fmt::format("{}/{}", parent, entry);
}

struct CgroupSelection::State {
  Hierarchy hierarchy;
  std::vector<Item> items;

  [[nodiscard]] std::string directory_of(std::string_view name) const {
    if (name == root_name) return hierarchy.directory;
    return fmt::format("{}/{}", hierarchy.directory, name);
  }

  [[nodiscard]] std::vector<Cgroup> named(const std::string& name) const {
    const auto directory = name.empty() ? std::nullopt : look_at(directory_of(name));
    if (!directory) return {};
    return {{name, directory->id}};
  }

  /// Every cgroup, sorted by name. Empty if the list has no pattern, since names need no search.
  [[nodiscard]] std::vector<Cgroup> candidates() const {
    if (std::ranges::all_of(items, [](const Item& one) { return one.patterns.empty(); })) return {};
    std::vector<Cgroup> all;
    for (std::vector<std::string> waiting{std::string{root_name}}; !waiting.empty();) {
      const std::string name = std::move(waiting.back());
      waiting.pop_back();
      const std::string path = directory_of(name);
      const auto directory = look_at(path);
      if (!directory) continue;
      all.push_back({name, directory->id});
      // Most are leaves, and listing their dozens of control files would be most of the work.
      if (!directory->is_leaf) add_children(path, name, waiting);
    }
    std::ranges::sort(all, {}, &Cgroup::name);
    return all;
  }

  [[nodiscard]] std::vector<Cgroup> find(const Item& item, const std::vector<Cgroup>& all) const {
    if (item.patterns.empty()) return named(item.name);
    std::vector<Cgroup> found;
    std::ranges::copy_if(all, std::back_inserter(found),
                         [&](const Cgroup& one) { return item.selects(one.name); });
    return found;
  }

  Result<void> add(std::string_view text) {
    Item& item = items.emplace_back(Item{.text = std::string{text}, .name = name_of(text)});
    // The characters that make a pattern for perf. A dot or a backslash alone does not.
    if (text.find_first_of("{}[]()|*+?^$") == std::string_view::npos) {
      if (!item.name.empty()) return {};
      return Error{Errc::invalid_argument,
                   fmt::format("the cgroup '{}' has '..' in its path", printable(text)),
                   fmt::format("give its path below {}", printable(hierarchy.directory))};
    }
    if (!named(item.name).empty()) return {};
    const auto basic = compile(item.text, 0);
    PERFTALLY_TRY(basic);
    item.patterns.push_back(*basic);
    if (!looks_extended(text)) return {};
    if (const auto extended = compile(item.text, REG_EXTENDED)) item.patterns.push_back(*extended);
    return {};
  }
};

Result<CgroupSelection> CgroupSelection::parse(std::string_view list, const FileTree& files) {
  auto hierarchy = find_hierarchy(files);
  PERFTALLY_TRY(hierarchy);
  auto state = std::make_shared<State>(State{.hierarchy = std::move(*hierarchy)});
  for (const std::string_view text : split(list, ',')) PERFTALLY_TRY(state->add(text));
  return CgroupSelection{std::move(state)};
}

std::vector<Cgroup> CgroupSelection::find() const {
  const std::vector<Cgroup> all = state_->candidates();
  std::vector<Cgroup> found;
  std::set<std::string> seen;
  for (const Item& item : state_->items) {
    for (Cgroup& cgroup : state_->find(item, all)) {
      if (seen.insert(cgroup.name).second) found.push_back(std::move(cgroup));
    }
  }
  return found;
}

std::vector<std::string> CgroupSelection::unmatched() const {
  const std::vector<Cgroup> all = state_->candidates();
  std::vector<std::string> texts;
  for (const Item& item : state_->items) {
    if (state_->find(item, all).empty()) texts.push_back(item.text);
  }
  return texts;
}

bool CgroupSelection::exists(const Cgroup& cgroup) const { return id_of(cgroup.name) == cgroup.id; }

bool CgroupSelection::selects(std::string_view name) const {
  const std::string candidate = name_of(name);
  return !candidate.empty() && std::ranges::any_of(state_->items, [&](const Item& item) {
    return item.selects(candidate);
  });
}

bool CgroupSelection::may_select_more() const {
  return std::ranges::any_of(
      state_->items, [&](const Item& item) { return !item.patterns.empty() || !id_of(item.name); });
}

bool CgroupSelection::may_select_below(std::string_view name) const {
  return std::ranges::any_of(state_->items, [&](const Item& item) {
    return !item.patterns.empty() || item.name.starts_with(child_of(name, ""));
  });
}

std::optional<std::uint64_t> CgroupSelection::id_of(std::string_view name) const {
  const auto directory = look_at(directory_of(name));
  return directory ? std::optional{directory->id} : std::nullopt;
}

std::vector<std::string> CgroupSelection::children_of(std::string_view name) const {
  std::vector<std::string> names;
  const std::string path = directory_of(name);
  if (const auto directory = look_at(path); directory && !directory->is_leaf)
    add_children(path, name, names);
  return names;
}

std::string CgroupSelection::directory_of(std::string_view name) const {
  return state_->directory_of(name);
}

bool CgroupSelection::is_unified() const { return state_->hierarchy.unified; }

}  // namespace perftally::os
