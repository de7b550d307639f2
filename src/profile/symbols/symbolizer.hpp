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

// Each of these exists once, and lives as long as its Symbolizer. Ids count up from 0.

struct Module {
  std::uint32_t id = 0;
  std::string path;
  std::string name;  ///< As perf shows it: "libc.so.6", "[kernel.kallsyms]", "[unknown]".
  bool kernel = false;
};

/// The addresses of a module that have no symbol share one function, named "[unknown]".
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

/// An address in a module, whichever process has mapped it.
struct CodeSite {
  std::uint32_t id = 0;
  const Function* function = nullptr;  ///< By the symbol table, so never an inlined one.
  std::uint64_t offset = 0;            ///< From the function; in an unknown one, from the module.
  std::uint64_t position = 0;          ///< In a file, the offset.
  /// The innermost inlined function first, and `function` last. Never empty.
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
  std::string kallsyms;  ///< Empty: this machine's, if its kernel is the recorded one.
};

/// It follows the recording's mappings and threads. Derive from it to get the samples.
class Symbolizer : public perfdata::Listener {
 public:
  /// `recording` must outlive it, and may still be filling in.
  Symbolizer(const perfdata::Recording& recording, const SymbolOptions& options);
  ~Symbolizer() override;

  void on_mapping(const perfdata::Mapping& mapping) override;
  void on_name(const perfdata::ThreadName& name) override;
  void on_fork(const perfdata::TaskRecord& task) override;
  void on_exit(const perfdata::TaskRecord& task) override;

  const CodeSite& site(const perfdata::Sample& sample);
  /// Another address of the sample's process, such as a branch's.
  const CodeSite& site(const perfdata::Sample& sample, std::uint64_t address);

  /// site(sample) and then its callers, from whatever the sample has: a call chain, a stack to
  /// unwind, or an LBR call stack. Valid until the next call.
  std::span<const StackEntry> stack(const perfdata::Sample& sample);
  /// Whether the last stack() lacks its outer callers, since the recording holds only so much.
  [[nodiscard]] bool stack_is_truncated() const;

  /// Lives as long as the Symbolizer, and equal names have one address.
  const std::string& thread_name(const perfdata::Sample& sample);
  /// That of its first thread, or null if that is not known.
  [[nodiscard]] const std::string* process_name(const perfdata::Sample& sample) const;
  /// Why sampled modules have no symbols, or stacks are cut, each with its fix.
  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace perftally::profile
