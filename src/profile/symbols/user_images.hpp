// Creates one Image for each file or JIT behind user-space mappings, and finds an address's image.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "perfdata/listener.hpp"
#include "profile/symbols/jit/jit_image.hpp"
#include "profile/symbols/recorded_files.hpp"

namespace perftally::profile {

/// Whether a mapping with this path is anonymous memory, and not a file on disk.
bool is_anonymous(std::string_view path);

/// What one executable mapping of a process contains.
struct CodeMapping {
  MappedImage file;      ///< `file.image` is null for anonymous memory, which holds JIT code.
  std::int32_t pid = 0;  ///< The process that created the mapping. Children inherit it.
};

/// A process's JIT files, and the ancestors it may have inherited code from. An exec resets it.
struct JitProcess {
  static constexpr int deepest = 32;  ///< The most ancestors kept: a lookup may search them all.

  std::int32_t pid = 0;
  std::vector<std::string> jitdumps;
  std::shared_ptr<const JitProcess> parent;
  JitTime fork;  ///< When the fork happened, in terms of the parent's files.
  int depth = 0;
  mutable std::optional<bool> has_perf_map;  ///< Caches the check for the file.
  /// A lower bound on the perf map's current size: it must include each line whose code has run.
  mutable std::uint64_t min_map_size = 0;
};

class UserImages {
 public:
  UserImages(const perfdata::Recording& recording, std::string root)
      : files_(recording, std::move(root)) {}

  RecordedFiles& files() { return files_; }
  CodeMapping mapping_of(const perfdata::Mapping& mapping);

  /// Looks in the mapped file's symbols first, and then in the process's JIT files. `time_ns` is on
  /// the recording's clock.
  JitLookup locate(const CodeMapping& mapping, const JitProcess& process, std::uint64_t address,
                   std::uint64_t time_ns);
  /// Looks only in the JIT files of the process, and of ancestors that it inherited the mapping
  /// from. The result has no image if none of them names the address.
  JitLookup locate_generated(const CodeMapping& mapping, const JitProcess& process,
                             std::uint64_t address, const JitTime& when);
  /// The process's JIT image. Created on demand, or every short-lived process would leave one.
  JitImage& generated_by(const JitProcess& process);

 private:
  [[nodiscard]] bool has_jit_files(const JitProcess& process) const;
  [[nodiscard]] bool has_jit_clock() const;

  RecordedFiles files_;
  Jitdumps jitdumps_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<Image>> by_path_and_id_;
  std::map<std::int32_t, std::unique_ptr<JitImage>> by_pid_;
};

}  // namespace perftally::profile
