// Counters: counts the events of a few lines of the calling program.
#pragma once

#include <perftally/edge.h>
#include <perftally/export.h>

#include <memory>
#include <perftally/counts.hpp>
#include <perftally/result.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace perftally {

/// Whose work is counted.
enum class Scope {
  thread,   ///< The thread that opens the counters. No other may start or stop them.
  process,  ///< All threads, present and future, but no child processes.
};

/// How the perf engine reads hardware counters.
enum class Reads {
  automatic,    ///< Whichever of the two is cheaper here.
  user_space,   ///< With rdpmc or mrs whenever the kernel allows it, else with read(2).
  system_call,  ///< Always with read(2).
};

struct Options {
  Scope scope = Scope::thread;
  Engine engine = Engine::automatic;
  Reads reads = Reads::automatic;
  // NOLINTNEXTLINE(readability-redundant-member-init): so that -Wextra lets users leave it out.
  std::string event_dir{};  ///< Intel's or Linux's JSON event tables.
};

/// Keeps the compiler from optimising `value` away, or from assuming anything about it afterwards.
template <class T>
[[gnu::always_inline]] inline void keep(T&& value) noexcept {
  using Plain = std::remove_reference_t<T>;
  if constexpr (!std::is_scalar_v<Plain> || sizeof(Plain) > sizeof(void*)) {
    asm volatile("" : : "r"(std::addressof(value)) : "memory");
  } else if constexpr (std::is_const_v<Plain>) {
    asm volatile("" : : "r"(value) : "memory");
  } else {
    asm volatile("" : "+r"(value) : : "memory");
  }
}

namespace detail {

/// Whether the including file is compiled with optimisation. If not, the compiler adds instructions
/// of its own to the inline code below, and the library must know.
#ifdef __OPTIMIZE__
constexpr bool optimising = true;
#else
constexpr bool optimising = false;
#endif

using Trampoline = void (*)(void* body);

template <class Body>
[[gnu::noinline]] void call_body(void* pointer) {
  Body& body = *static_cast<Body*>(pointer);
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
  } else {
    keep(body());
  }
}

namespace {
/// Each file gets its own, or the linker could pick a copy that was compiled with other flags.
struct EmptyBody {
  void operator()() const {}
};
}  // namespace

}  // namespace detail

/// A set of open counters. It measures one region of code at a time; for nested regions see Region.
class PERFTALLY_API Counters {
 public:
  /// `events` is a list in perf's syntax. A malformed or unknown name is an error. An event that
  /// this machine cannot count is not an error: its counts are unavailable, with the reason. The
  /// list may also name metrics and their groups, such as "topdown": see Counts::metric.
  [[gnu::always_inline]] static Result<Counters> open(std::string_view events,
                                                      const Options& options = {}) {
    // The empty body is compiled in the caller's file, so that it has the same prologue as real
    // ones.
    constexpr detail::Trampoline empty_body = &detail::call_body<detail::EmptyBody>;
    return detail::optimising ? open(events, options, empty_body)
                              : open_unoptimised(events, options, empty_body);
  }
  [[gnu::always_inline]] static Result<Counters> open(std::string_view events, Scope scope) {
    return open(events, Options{.scope = scope});
  }
  /// For wrappers in other languages. The bias of measure() is calibrated by calling `empty_body`.
  static Result<Counters> open(std::string_view events, const Options& options,
                               detail::Trampoline empty_body);

  Counters(Counters&& other) noexcept;
  Counters& operator=(Counters&& other) noexcept;
  ~Counters();

  /// Counts one call of `body`. Its result is computed, and then dropped.
  template <class Body>
  Counts measure(Body&& body) {
    using Plain = std::remove_reference_t<Body>;
    if constexpr (std::is_function_v<std::remove_pointer_t<Plain>>) {
      // Without optimisation, the bias includes the frame of a lambda.
      return measure([function = +body] { return function(); });
    } else {
      void* const argument = const_cast<std::remove_const_t<Plain>*>(std::addressof(body));
      return detail::optimising ? measure(&detail::call_body<Plain>, argument)
                                : measure_unoptimised(&detail::call_body<Plain>, argument);
    }
  }
  Counts measure(detail::Trampoline function, void* argument);

  /// Counts what lies between the two calls, and whatever the compiler moves there.
  /// A second start() begins again.
  [[gnu::always_inline]] void start() { PERFTALLY_START_EDGE(before_start_edge()); }
  [[gnu::always_inline]] Counts stop() {
    PERFTALLY_STOP_EDGE();
    Counts counts = detail::optimising ? after_stop_edge() : after_unoptimised_stop_edge();
    PERFTALLY_NO_TAIL_CALL();
    return counts;
  }

  /// Whether hardware counters are being read without a system call.
  [[nodiscard]] bool reads_in_user_space() const;
  /// Remarks to show the user once, such as that kernel mode is not counted.
  [[nodiscard]] std::vector<std::string> notes() const;

  /// False on a thread that does not own the counters, and in a forked child.
  [[nodiscard]] bool usable_here() const;

  /// For wrappers that run the edges themselves: the parts of start() and stop() outside the
  /// region.
  const perftally_edge* before_start_edge();
  Counts after_stop_edge();
  /// Like after_stop_edge(), if a few instructions that are not the user's lay between the edges.
  Counts after_unoptimised_stop_edge();

 private:
  class State;
  explicit Counters(std::unique_ptr<State> state);
  static Result<Counters> open_unoptimised(std::string_view events, const Options& options,
                                           detail::Trampoline empty_body);
  Counts measure_unoptimised(detail::Trampoline function, void* argument);

  std::unique_ptr<State> state_;
};

}  // namespace perftally
