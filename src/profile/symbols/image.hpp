// Defines Image, the interface to the code behind a mapping: an ELF file, a JIT compiler's output,
// or a part of the kernel. An image provides symbols, source lines and unwinding rules.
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

/// Selects symbols by their mangled names.
using SymbolFilter = std::function<bool(std::string_view)>;

/// An image reads its files on demand, and the strings that it returns live as long as it does. A
/// "position" is an offset in the image, the same in every process: for a file, the file offset.
class Image {
 public:
  Image(std::string path, std::string name, bool kernel = false)
      : path_(std::move(path)), name_(std::move(name)), kernel_(kernel) {}
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  virtual ~Image() = default;

  virtual std::optional<SymbolMatch> symbol(std::uint64_t /*position*/) { return {}; }
  /// The next position at which symbol() may find a different symbol.
  virtual std::uint64_t next_boundary(std::uint64_t position) { return position + 1; }
  /// The source frames, innermost first. Without `inlines`, only the outermost function's frame.
  virtual std::vector<SourceFrame> source(std::uint64_t /*position*/, bool /*inlines*/) {
    return {};
  }
  /// The rule for unwinding to the caller. Null if there is no way to unwind from here.
  virtual const FrameRule* frame_rule(std::uint64_t /*position*/) { return nullptr; }
  /// The machine code at `position`. Empty unless all `size` bytes can be read.
  virtual std::string_view code(std::uint64_t /*position*/, std::uint64_t /*size*/) { return {}; }
  /// An error in reading symbols or debug information that problem() does not describe.
  [[nodiscard]] virtual std::optional<Error> read_error() const { return {}; }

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

/// An image, and where one address space has mapped it.
struct MappedImage {
  Image* image = nullptr;
  std::uint64_t bias = 0;  ///< Subtract this from an address to get a position.
};

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace perftally::profile
