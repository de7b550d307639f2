// Turns the addresses of samples into functions and source lines.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/listener.hpp"
#include "perfdata/recording.hpp"

namespace perftally::profile {

// Each Module, Function and CodeSite exists once, and lives as long as its Symbolizer. The ids of
// each type count up from 0, so they can index a vector.

struct Module {
  std::uint32_t id = 0;
  std::string path;
  std::string name;  ///< As perf shows it: "libc.so.6", "[kernel.kallsyms]", "[unknown]".
  bool kernel = false;
};

/// All the addresses in a module that have no symbol share one Function, named "[unknown]".
struct Function {
  std::uint32_t id = 0;
  std::string name;  ///< Demangled.
  const Module* module = nullptr;
  bool known = true;
};

struct Frame {
  const Function* function = nullptr;
  std::string_view file;  ///< Empty without debug information.
  std::uint32_t line = 0;
  bool inlined = false;
};

/// One code location in a module. It is the same in every process that maps the module.
struct CodeSite {
  std::uint32_t id = 0;
  const Function* function = nullptr;  ///< From the symbol table, so never an inlined function.
  std::uint64_t offset = 0;    ///< From the function's start; from the module's if there is none.
  std::uint64_t position = 0;  ///< The position in the module's Image: usually a file offset.
  /// The innermost inlined function comes first, and `function` comes last. Never empty.
  std::vector<Frame> frames;
};

/// One entry of a sample's call stack.
struct StackEntry {
  const CodeSite* site = nullptr;  ///< For a caller, the site of the call instruction.
  std::uint64_t address = 0;       ///< As recorded: for a caller, the return address.
  bool is_return = false;  ///< `address` is a return address, and `site` is one byte earlier.
};

struct SymbolOptions {
  bool inlines = true;
  bool lines = true;
  std::string root;      ///< Look for modules under this directory, as perf's --symfs does.
  std::string kallsyms;  ///< A path. Empty: /proc/kallsyms, if the recorded kernel is running.
};

/// Tracks the mappings and threads of a recording. Derive from it, and override on_sample().
class Symbolizer : public perfdata::Listener {
 public:
  /// `recording` must outlive the symbolizer, and may be only partly read so far.
  Symbolizer(const perfdata::Recording& recording, const SymbolOptions& options);
  ~Symbolizer() override;

  void on_mapping(const perfdata::Mapping& mapping) override;
  void on_name(const perfdata::ThreadName& name) override;
  void on_fork(const perfdata::TaskRecord& task) override;
  void on_exit(const perfdata::TaskRecord& task) override;

  const CodeSite& site(const perfdata::Sample& sample);
  /// The site of another address in the sample's process, such as a branch target.
  const CodeSite& site(const perfdata::Sample& sample, std::uint64_t address);

  /// The sample's site and then its callers, from the sample's call chain, stack copy or LBR call
  /// stack. The span is valid until the next call.
  std::span<const StackEntry> stack(const perfdata::Sample& sample);
  /// Whether the last stack() lacks outer callers, because they were not recorded.
  [[nodiscard]] bool stack_is_truncated() const;

  /// The string lives as long as the symbolizer, and equal names have the same address.
  const std::string& thread_name(const perfdata::Sample& sample);
  /// The name of the process's main thread, or null if it is unknown.
  [[nodiscard]] const std::string* process_name(const perfdata::Sample& sample) const;
  /// Explains why sampled modules have no symbols, or why stacks are cut, with fixes.
  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace perftally::profile
