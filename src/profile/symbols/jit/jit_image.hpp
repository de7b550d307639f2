// The Image of one process's JIT-compiled code, named by its jitdumps and /tmp/perf-PID.map.
#pragma once

#include <map>

#include "profile/symbols/image.hpp"
#include "profile/symbols/jit/jit_files.hpp"

namespace perftally::profile {

/// When a piece of JIT code ran. A perf map has no times, so its growing size serves as a clock.
struct JitTime {
  std::optional<std::uint64_t> time_ns;   ///< Compared with the times in a jitdump.
  std::optional<std::uint64_t> map_size;  ///< The size that the perf map had at that time.
  std::uint64_t min_map_size = 0;         ///< A lower bound, used if `map_size` is unknown.
};

/// The result of looking up an address. It is valid until the time `until_ns`.
struct JitLookup {
  MappedImage mapped;  ///< `mapped.image` is null if no JIT file names the address.
  std::uint64_t until_ns = UINT64_MAX;
  bool named_later = false;        ///< The address got this name only after the given time.
  bool from_any_time = false;      ///< The time was unusable, so the name lists all candidates.
  std::uint64_t min_map_size = 0;  ///< The map's size up to its first line for the address.

  [[nodiscard]] bool is_named() const { return mapped.image != nullptr && !named_later; }
};

/// An address may hold different functions over time, so each function is given its own range of
/// positions on its first lookup. For unnamed code, the position is the address.
class JitImage final : public Image {
 public:
  JitImage(std::string root, std::int32_t pid);
  static std::string perf_map_path(std::int32_t pid);

  /// `files` must outlive this image.
  void add_jitdump(const std::string& path, Jitdumps& files);

  /// If `when` does not identify one function at the address, the name lists all the candidates.
  JitLookup locate(std::uint64_t address, const JitTime& when);
  /// Looks up the code that a child inherited when it was forked at the time `fork`.
  JitLookup locate_inherited(std::uint64_t address, const JitTime& fork);
  /// Looks among the functions that the child `pid` wrote to this process's jitdump.
  JitLookup locate_for_child(std::int32_t pid, std::uint64_t address, const JitTime& when);

  std::optional<SymbolMatch> symbol(std::uint64_t position) override;
  const FrameRule* frame_rule(std::uint64_t position) override;
  [[nodiscard]] std::optional<Error> read_error() const override { return read_error_; }

 private:
  CodeHistory& perf_map();
  JitLookup in_jitdumps(std::optional<std::int32_t> child, std::uint64_t address,
                        const JitTime& when);
  MappedImage mapped(const CodeHistory::Load* load);
  MappedImage mapped(std::string name, std::uint64_t start);
  MappedImage at_any_time(CodeHistory& history, std::uint64_t address);

  std::string root_;
  std::optional<CodeHistory> perf_map_;
  std::map<std::string, Jitdump*> jitdumps_;  ///< Null for a file that cannot be read.
  std::optional<Error> read_error_;
  std::map<std::string, std::uint64_t> numbers_;
  std::vector<std::string_view> names_;  ///< Indexed by the values of `numbers_`.
};

}  // namespace perftally::profile
