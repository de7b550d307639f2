// The code behind a mapping: a file, a JIT compiler's output, or a part of the kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/symbols/symbol_problem.hpp"

namespace perftally::profile {

struct FrameRule;

struct SymbolMatch {
  std::string_view name;  ///< Mangled, unless it lists several functions.
  std::uint64_t offset = 0;
};

struct SourceFrame {
  std::string_view inlined_function;  ///< Mangled. Empty in the outermost frame.
  std::string_view file;
  std::uint32_t line = 0;
};

/// Takes a mangled name.
using SymbolFilter = std::function<bool(std::string_view)>;

/// An image reads nothing until it is asked, and its texts live as long as it does.
/// A position is the same wherever the image is mapped: in a file, it is the offset.
class Image {
 public:
  Image(std::string path, std::string name, bool kernel = false)
      : path_(std::move(path)), name_(std::move(name)), kernel_(kernel) {}
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  virtual ~Image() = default;

  virtual std::optional<SymbolMatch> symbol(std::uint64_t /*position*/) { return {}; }
  /// Up to here, symbol() finds what it finds at `position`.
  virtual std::uint64_t next_boundary(std::uint64_t position) { return position + 1; }
  /// The innermost first. Without `inlines` it is one frame, with the outermost function's line.
  virtual std::vector<SourceFrame> source(std::uint64_t /*position*/, bool /*inlines*/) {
    return {};
  }
  /// How to find the caller. Null where nobody can tell.
  virtual const FrameRule* frame_rule(std::uint64_t /*position*/) { return nullptr; }
  /// The machine code there. Empty unless all `size` bytes can be read.
  virtual std::string_view code(std::uint64_t /*position*/, std::uint64_t /*size*/) { return {}; }
  /// What was needed so far and could not be read, beyond problem().
  [[nodiscard]] virtual std::optional<Error> unread() const { return {}; }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool kernel() const { return kernel_; }
  [[nodiscard]] SymbolProblem problem() const { return problem_; }

 protected:
  void set_problem(SymbolProblem problem) { problem_ = problem; }

 private:
  std::string path_;
  std::string name_;
  bool kernel_;
  SymbolProblem problem_ = SymbolProblem::none;
};

/// An image, as one address space has it.
struct MappedImage {
  Image* image = nullptr;
  std::uint64_t bias = 0;  ///< An address less this is a position.
};

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace perftally::profile
