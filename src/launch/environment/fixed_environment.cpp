#include "launch/environment/fixed_environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "launch/environment/parallel_job.hpp"
#include "launch/environment/path_search.hpp"

namespace perftally::tool {
namespace {

using Variables = std::map<std::string, std::string>;

constexpr const char* standard_path =
    "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
constexpr std::array hash_seeds{"PERL_HASH_SEED", "PERL_PERTURB_KEYS", "PYTHONHASHSEED"};
/// Without these, the command might load other libraries than it does for the caller.
constexpr std::array always_passed{"LD_LIBRARY_PATH", "LD_PRELOAD"};

Variables our_variables() {
  Variables all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos)
      all.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return all;
}

/// The standard PATH. If our own PATH finds `program` elsewhere, that directory is put in front.
std::string path_for(const std::string& program) {
  const auto directory_in = [&](const std::string& path) {
    std::error_code missing;
    const auto file = std::filesystem::absolute(locate(program, path), missing);
    return access(file.c_str(), X_OK) == 0
               ? std::filesystem::canonical(file.parent_path(), missing).string()
               : "";
  };
  const std::string ours = directory_in(search_path());
  if (ours.empty() || ours == directory_in(standard_path)) return standard_path;
  return ours + ':' + standard_path;
}

Variables standard_variables(const std::string& program) {
  Variables all{{"LANG", "C.UTF-8"}, {"PATH", path_for(program)}, {"HOME", "/"}};
  if (const passwd* user = getpwuid(geteuid())) {
    all["HOME"] = user->pw_dir;
    all["USER"] = all["LOGNAME"] = user->pw_name;
  }
  for (const char* seed : hash_seeds) all[seed] = "0";
  return all;
}

Variables requested_variables(std::span<const std::string> requests, const Variables& ours) {
  std::vector<std::string> all;
  for (const char* name : always_passed) {
    if (ours.contains(name) && !ours.at(name).empty()) all.emplace_back(name);
  }
  // Without the launcher's variables, each MPI rank would run as a separate job with one rank.
  if (const auto rank = launcher_rank(); rank && !rank->is_alone()) {
    for (const auto& [name, value] : ours) {
      if (is_launcher_variable(name)) all.push_back(name);
    }
  }
  all.insert(all.end(), requests.begin(), requests.end());
  Variables requested;
  for (const std::string& request : all) {
    if (const std::size_t equals = request.find('='); equals != std::string::npos) {
      requested[request.substr(0, equals)] = request.substr(equals + 1);
    } else if (const auto found = ours.find(request); found != ours.end()) {
      requested[request] = found->second;
    }
  }
  return requested;
}

}  // namespace

FixedEnvironment fix_environment(const std::string& program,
                                 std::span<const std::string> requests) {
  const Variables ours = our_variables();
  const Variables requested = requested_variables(requests, ours);
  Variables all = requested;
  all.merge(standard_variables(program));

  FixedEnvironment fixed;
  for (const auto& [name, value] : all) {
    fixed.variables.emplace_back(name).append("=").append(value);
    (requested.contains(name) ? fixed.passed : fixed.set).push_back(name);
  }
  for (const auto& [name, value] : ours) {
    const auto given = all.find(name);
    if (!requested.contains(name) && (given == all.end() || given->second != value))
      fixed.dropped.push_back(name);
  }
  fixed.fixes_hash_seeds =
      std::ranges::none_of(hash_seeds, [&](const char* seed) { return requested.contains(seed); });
  return fixed;
}

}  // namespace perftally::tool
