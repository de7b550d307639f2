// Sets up the tool's own signals and limits for watching a command, and remembers the original
// settings so that the command can inherit those.
#pragma once

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

struct Interruption {
  int signal = 0;
  /// The signal came from the terminal, which has sent it to the command as well.
  bool sent_to_all = false;
};

/// Its settings last until the tool exits, so that a late Ctrl-C cannot cut a saved file short.
class ProcessState {
 public:
  /// Blocks signals and delivers them through a signalfd, and raises the limit on open files.
  static Result<ProcessState> take_over();

  /// Restores the original settings. Call this in a forked child, before exec.
  void restore() const;

  /// Opens a file to read. Opening a FIFO blocks, so signals are unblocked meanwhile.
  [[nodiscard]] os::Descriptor open_input(const std::string& path) const;

  /// Readable when a signal has come, SIGCHLD included.
  [[nodiscard]] int signals() const { return signals_.get(); }
  /// The next pending signal that asks the tool to stop, if any.
  std::optional<Interruption> next_interruption();
  /// Forgets a second copy of a signal that next_interruption() has just given.
  static void discard(int signal);
  /// The last signal that next_interruption() gave, or 0.
  [[nodiscard]] int interrupted_by() const { return interrupted_by_; }

  [[nodiscard]] bool had_keyboard_interrupt() const { return keyboard_interrupt_; }
  /// Dies of SIGINT. A shell stops its loop or script at Ctrl-C only if the program died that way.
  static void die_of_interrupt();

 private:
  os::Descriptor signals_;
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  std::array<std::uint64_t, 4> original_setxid_action_{};  ///< The kernel's struct sigaction.
  rlimit original_descriptor_limit_{};
  int interrupted_by_ = 0;
  bool keyboard_interrupt_ = false;
};

}  // namespace perftally::tool
