// The code that one process generated, named by its jitdumps and its /tmp/perf-PID.map.
#pragma once

#include <map>

#include "profile/symbols/image.hpp"
#include "profile/symbols/jit/jit_files.hpp"

namespace perftally::profile {

/// When code ran, as far as that is known.
struct JitTime {
  std::optional<std::uint64_t> time_ns;   ///< Places it among the records of a jitdump.
  std::optional<std::uint64_t> map_size;  ///< Places it among the lines of a perf map.
  std::uint64_t min_map_size = 0;         ///< A lower bound, for where `map_size` is not known.
};

/// Where an address leads, and up to which time.
struct JitLookup {
  MappedImage mapped;  ///< Without an image if nothing names the address.
  std::uint64_t until_ns = UINT64_MAX;
  bool named_later = false;        ///< At that moment the address had no name yet.
  bool from_any_time = false;      ///< The name lists all that a jitdump has for the address.
  std::uint64_t min_map_size = 0;  ///< Up to the perf map's first line for the address.

  [[nodiscard]] bool is_named() const { return mapped.image != nullptr && !named_later; }
};

/// An address may hold one function after another, so each function gets positions of its own when
/// it is first located. The position of code with no name is its address.
class JitImage final : public Image {
 public:
  JitImage(std::string root, std::int32_t pid);
  static std::string perf_map_path(std::int32_t pid);

  /// `files` must outlive this image.
  void add_jitdump(const std::string& path, Jitdumps& files);

  /// Where the moment does not tell which of several functions it was, the name lists them all.
  JitLookup locate(std::uint64_t address, const JitTime& moment);
  /// What a child that was forked at that moment has there.
  JitLookup locate_inherited(std::uint64_t address, const JitTime& fork);
  /// Among the functions that a child wrote into this process's jitdump.
  JitLookup locate_for_child(std::int32_t pid, std::uint64_t address, const JitTime& moment);

  std::optional<SymbolMatch> symbol(std::uint64_t position) override;
  const FrameRule* frame_rule(std::uint64_t position) override;
  [[nodiscard]] std::optional<Error> unread() const override { return read_error_; }

 private:
  CodeHistory& perf_map();
  JitLookup in_jitdumps(std::optional<std::int32_t> child, std::uint64_t address,
                        const JitTime& moment);
  MappedImage mapped(const CodeHistory::Load* load);
  MappedImage mapped(std::string name, std::uint64_t start);
  MappedImage at_any_time(CodeHistory& history, std::uint64_t address);

  std::string root_;
  std::optional<CodeHistory> perf_map_;
  std::map<std::string, Jitdump*> jitdumps_;  ///< Null for one that cannot be read.
  std::optional<Error> read_error_;
  std::map<std::string, std::uint64_t> numbers_;
  std::vector<std::string_view> names_;  ///< By number.
};

}  // namespace perftally::profile
