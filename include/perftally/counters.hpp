// Counts a few lines of a program.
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

enum class Scope {
  thread,   ///< The thread that opens the counters. No other may start or stop them.
  process,  ///< All threads, those that already run and those to come. Not child processes.
};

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

/// Makes the compiler compute `value`, and then forget what it knows of it.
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
/// One to each file, or the linker would pick a copy that was compiled with other flags.
struct EmptyBody {
  void operator()() const {}
};
}  // namespace

}  // namespace detail

/// Open counters. One region at a time; for regions inside regions see Region.
class PERFTALLY_API Counters {
 public:
  /// `events` is a list in perf's syntax. A malformed or unknown name is an error. An event that
  /// this machine cannot count opens, and its counts are unavailable with the reason.
  /// The list may also name metrics and their groups, such as "topdown": see Counts::metric.
  [[gnu::always_inline]] static Result<Counters> open(std::string_view events,
                                                      const Options& options = {}) {
    // Compiled here, the empty body has the prologue that the caller's flags give every body.
    constexpr detail::Trampoline empty_body = &detail::call_body<detail::EmptyBody>;
    return detail::optimising ? open(events, options, empty_body)
                              : open_unoptimised(events, options, empty_body);
  }
  [[gnu::always_inline]] static Result<Counters> open(std::string_view events, Scope scope) {
    return open(events, Options{.scope = scope});
  }
  /// For wrappers: `empty_body` is what measure() calls to find its bias.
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
  /// What is worth telling the user once, such as that kernel mode is not counted.
  [[nodiscard]] std::vector<std::string> notes() const;

  /// False on a thread that they do not belong to, and in a forked child.
  [[nodiscard]] bool usable_here() const;

  /// For wrappers: the halves of start() and stop() that lie outside the region.
  const perftally_edge* before_start_edge();
  Counts after_stop_edge();
  /// Where a few instructions that are not the user's lay between the edges.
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
