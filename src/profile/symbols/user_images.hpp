// The images behind the mappings of all processes, each made once.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "perfdata/listener.hpp"
#include "profile/symbols/jit/jit_image.hpp"
#include "profile/symbols/recorded_files.hpp"

namespace perftally::profile {

/// Whether a mapping with this path is memory, and not a stored file.
bool is_anonymous(std::string_view path);

/// What a process has mapped somewhere.
struct CodeMapping {
  MappedImage file;      ///< Without an image, it is generated code.
  std::int32_t pid = 0;  ///< Of the process that mapped it, which may be an ancestor.
};

/// Where to look for the names of a process's generated code. An exec starts it anew.
struct JitProcess {
  static constexpr int deepest = 32;  ///< Each look-up may ask all ancestors.

  std::int32_t pid = 0;
  std::vector<std::string> jitdumps;
  std::shared_ptr<const JitProcess> parent;
  JitTime fork;  ///< As the parent's files tell time.
  int depth = 0;
  mutable std::optional<bool> has_perf_map;  ///< Saves looking again.
  /// How far its perf map has got, going by the lines whose code has been seen to run.
  mutable std::uint64_t min_map_size = 0;
};

class UserImages {
 public:
  UserImages(const perfdata::Recording& recording, std::string root)
      : files_(recording, std::move(root)) {}

  RecordedFiles& files() { return files_; }
  CodeMapping mapping_of(const perfdata::Mapping& mapping);

  /// A file's symbols come first. Where there are none, the process may have named the code.
  /// `time_ns` is on the recording's clock.
  JitLookup locate(const CodeMapping& region, const JitProcess& process, std::uint64_t address,
                   std::uint64_t time_ns);
  /// Only in what the process, or the ancestors that it inherited the region from, have named.
  /// The result has no image if they did not.
  JitLookup locate_generated(const CodeMapping& region, const JitProcess& process,
                             std::uint64_t address, const JitTime& moment);
  /// Generated code gets its image only now, or every short process would leave one behind.
  JitImage& generated_by(const JitProcess& process);

 private:
  [[nodiscard]] bool has_jit_files(const JitProcess& process) const;
  [[nodiscard]] bool has_jit_clock() const;

  RecordedFiles files_;
  Jitdumps jitdumps_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<Image>> by_path_and_id_;
  std::map<std::int32_t, std::unique_ptr<JitImage>> by_pid_;
};

// Old names.
using Region = CodeMapping;
using Mapped = MappedImage;
using Moment = JitTime;
using Lineage = JitProcess;
using Problem = SymbolProblem;

}  // namespace perftally::profile
