// What the tool changes about its own process in order to watch a command, and must not pass on.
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
  /// It came from the terminal, which has sent it to the command as well.
  bool sent_to_all = false;
};

/// Lasts for the rest of the process: a late Ctrl-C must not cut a saved file short.
class ProcessState {
 public:
  /// Turns signals into a descriptor to poll, and raises the limit on descriptors.
  static Result<ProcessState> take_over();

  /// In a forked child, before exec.
  void restore() const;

  /// Opens a file to read. A FIFO waits for its writer, so signals act as usual meanwhile.
  [[nodiscard]] os::Descriptor open_input(const std::string& path) const;

  /// Readable when a signal has come, SIGCHLD included.
  [[nodiscard]] int signals() const { return signals_.get(); }
  /// The next request to stop that has come, if any.
  std::optional<Interruption> next_interruption();
  /// Forgets a second copy of a signal that next_interruption() has just given.
  static void discard(int signal);
  /// The last signal that next_interruption() gave, or 0.
  [[nodiscard]] int interrupted_by() const { return interrupted_by_; }

  [[nodiscard]] bool had_keyboard_interrupt() const { return keyboard_interrupt_; }
  /// A shell leaves its loop or script at Ctrl-C only if the program died of it.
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
