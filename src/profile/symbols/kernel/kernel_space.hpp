// Maps kernel addresses in a recording to images of the kernel and its modules, and finds the
// kallsyms file that matches the recorded kernel.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "os/files/file_tree.hpp"
#include "perfdata/listener.hpp"
#include "perfdata/recording.hpp"
#include "profile/symbols/image.hpp"
#include "profile/symbols/kernel/kallsyms.hpp"
#include "profile/symbols/range_map.hpp"

namespace perftally::profile {

class KernelSpace {
 public:
  /// If `kallsyms_path` is empty, uses `machine`'s kallsyms, provided it runs the recorded kernel.
  KernelSpace(const perfdata::Recording& recording, std::string kallsyms_path,
              os::FileTree machine = {});
  KernelSpace(const KernelSpace&) = delete;
  KernelSpace& operator=(const KernelSpace&) = delete;
  ~KernelSpace();

  void map(const perfdata::Mapping& mapping);
  /// A cache key that changes with every mapping, and never equals an AddressSpace's version.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] bool holds(std::uint64_t address) const { return address >= lowest_; }
  MappedImage find(std::uint64_t address);

 private:
  class Part;

  MappedImage part(std::string_view path, const std::string& name, std::uint64_t start);
  const Kallsyms* kallsyms();
  [[nodiscard]] bool runs_here() const;
  /// The amount to add to an image's recorded addresses to get those in kallsyms(), if known.
  [[nodiscard]] std::optional<std::uint64_t> shift_of(const Image& image,
                                                      std::uint64_t start) const;

  const perfdata::Recording& recording_;
  std::string kallsyms_path_;
  os::FileTree machine_;

  std::uint64_t version_ = 1ULL << 63;
  std::uint64_t lowest_ = 1ULL << 63;
  std::string build_id_;
  std::string anchor_;
  std::uint64_t anchor_address_ = 0;
  RangeMap<MappedImage> modules_;
  std::map<std::pair<std::string, std::uint64_t>, std::unique_ptr<Part>> parts_;
  std::map<std::string, std::unique_ptr<Image>> generated_;  ///< By name.

  bool searched_ = false;
  bool live_ = false;
  SymbolProblem problem_ = SymbolProblem::none;
  std::optional<Kallsyms> kallsyms_;
};

}  // namespace perftally::profile
