#include "cli/out_of_memory.hpp"

#include <unistd.h>

#include <exception>
#include <new>
#include <string_view>
#include <system_error>

namespace perftally::tool {
namespace {

/// Says what the exception being handled ran out of, without allocating. False for any other.
bool report_shortage() {
  std::string_view message;
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    message =
        "perftally: out of memory\n"
        "  fix: raise the limit (ulimit -v, or the container's), or give a smaller input\n";
  } catch (const std::system_error& error) {
    // std::thread throws this when there is no room for a stack.
    if (error.code() != std::errc::resource_unavailable_try_again) return false;
    message =
        "perftally: out of memory or of processes, so a thread could not start\n"
        "  fix: raise the limit (ulimit -v, ulimit -u, or the container's)\n";
  } catch (...) {
    return false;
  }
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  return !message.empty();
}

}  // namespace

int run_within_memory(const std::function<int()>& command, int failure) {
  // An exception on another thread, or in a destructor, never reaches the catch below.
  static const int status = failure;
  static const std::terminate_handler usual = std::set_terminate([] {
    if (report_shortage()) _exit(status);
    usual();
  });
  try {
    return command();
  } catch (const std::exception&) {
    if (!report_shortage()) throw;
    return failure;
  }
}

}  // namespace perftally::tool
