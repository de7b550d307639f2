#include "base/result.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>

namespace perftally {
namespace {

Errc code_of(int errno_value) {
  switch (errno_value) {
    case EACCES:
    case EPERM:
    case EROFS:
      return Errc::permission;
    case ENOENT:
    case ESRCH:
      return Errc::not_found;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
      return Errc::resources;
    default:
      return Errc::io;
  }
}

}  // namespace

std::string Error::message() const {
  return fix.empty() ? cause : fmt::format("{}; fix: {}", cause, fix);
}

Exception::Exception(Error error) : std::runtime_error(error.message()), error_(std::move(error)) {}

void detail::throw_error(const Error& error) { throw Exception{error}; }

Error system_error(int errno_value, std::string_view action, std::string fix) {
  // Unlike strerror, this is thread-safe and does not follow the host program's locale.
  const char* description = strerrordesc_np(errno_value);
  return {.code = code_of(errno_value),
          .cause = fmt::format("{}: {}", action, description ? description : "unknown error"),
          .fix = std::move(fix)};
}

std::pair<std::string, std::string> split_reason(const std::string& reason) {
  constexpr std::string_view mark = "; fix: ";
  const std::size_t at = reason.find(mark);
  return {reason.substr(0, at), at == std::string::npos ? "" : reason.substr(at + mark.size())};
}

}  // namespace perftally
