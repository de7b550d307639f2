// How perftally reports failure: a value, or an Error that gives the cause and the fix.
#pragma once

#include <perftally/export.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

namespace perftally {

enum class Errc {
  invalid_argument = 1,  ///< Malformed input, or a call at the wrong time.
  unknown_event,         ///< No event has this name.
  unsupported,           ///< This machine or this build cannot do it.
  permission,            ///< The kernel or a sandbox refused.
  resources,             ///< Out of descriptors, memory or counters.
  not_found,             ///< No such file, process or thread.
  io,                    ///< Any other failure of the system.
};

struct PERFTALLY_API Error {
  Errc code = Errc::io;
  std::string cause;
  std::string fix;  ///< Empty when there is nothing to suggest.

  /// The cause and the fix on one line.
  [[nodiscard]] std::string message() const;
};

/// Thrown by Result::value(), and by nothing else in the library.
class PERFTALLY_API Exception : public std::runtime_error {
 public:
  explicit Exception(Error error);
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  Error error_;
};

namespace detail {
// Out of line, so that these headers also compile with -fno-exceptions.
[[noreturn]] PERFTALLY_API void throw_error(const Error& error);
}  // namespace detail

/// Holds a T or an Error. `*` and `->` require a T, and error() requires an Error.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T held) : state_(std::in_place_index<0>, std::move(held)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  [[nodiscard]] bool has_value() const noexcept { return state_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  T& value() & { return check(), **this; }
  [[nodiscard]] const T& value() const& { return check(), **this; }
  T value() && { return check(), std::move(**this); }

  T& operator*() noexcept { return side<0>(state_); }
  const T& operator*() const noexcept { return side<0>(state_); }
  T* operator->() noexcept { return &**this; }
  const T* operator->() const noexcept { return &**this; }
  [[nodiscard]] const Error& error() const noexcept { return side<1>(state_); }

 private:
  template <int Index, class State>
  static auto& side(State& state) noexcept {
    auto* held = std::get_if<Index>(&state);
    if (held == nullptr) __builtin_trap();
    return *held;
  }
  void check() const {
    if (!has_value()) detail::throw_error(error());
  }

  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  [[nodiscard]] bool has_value() const noexcept { return !error_; }
  explicit operator bool() const noexcept { return has_value(); }
  void value() const {
    if (error_) detail::throw_error(*error_);
  }
  [[nodiscard]] const Error& error() const noexcept { return *error_; }

 private:
  std::optional<Error> error_;
};

}  // namespace perftally
