#include "capi/libpfc/errors.hpp"

#include <perftally/compat/libpfc.h>

#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include "capi/convert.hpp"
#include "os/process_wide.hpp"

namespace perftally::libpfc {
namespace {

/// Indexed by the negated error code.
constexpr std::array plain_texts{
    "no error",
    "cannot reach the counters; fix: `perftally doctor` says what is missing",
    "cannot program the counters",
    "some slots got no counter",
    "cannot pin the thread",
    "rdpmc is not allowed; fix: as root, echo 2 > /sys/bus/event_source/devices/cpu/rdpmc",
    "cannot move the thread to that CPU",
    "cannot find the widths of the counters"};

// Plain data, so that it can be used while the thread or the program ends.
thread_local int last_code = PFC_ERR_OK;
thread_local perftally_error last_error;
thread_local int errno_to_set = 0;

struct KeptTexts {
  std::set<std::string> all;
};

int errno_of(Errc code) {
  switch (code) {
    case Errc::invalid_argument:
    case Errc::unknown_event:
      return EINVAL;
    case Errc::permission:
      return EACCES;
    case Errc::unsupported:
    case Errc::not_found:
      return ENODEV;
    default:
      return EIO;
  }
}

}  // namespace

int fail(int code, const Error& error) {
  capi::report(error, &last_error);
  return last_code = code;
}

int fail_with_errno(const Error& error) {
  fail(-1, error);
  errno = errno_to_set = errno_of(error.code);
  return -1;
}

int take_errno() { return std::exchange(errno_to_set, 0); }

}  // namespace perftally::libpfc

using namespace perftally;
using namespace perftally::libpfc;

const char* pfcErrorString(int code) {
  if (code > 0 || code <= -std::ssize(plain_texts)) return "unknown error";
  if (code == PFC_ERR_OK || code != last_code) return plain_texts[static_cast<std::size_t>(-code)];
  // libpfc returns constant strings, so a caller may keep ours for ever.
  const os::ProcessWide<KeptTexts> texts;
  const Error error{.cause = last_error.cause, .fix = last_error.fix};
  return texts->all.insert(error.message()).first->c_str();
}

int perftally_pfc_last_error(perftally_error* error) {
  if (error != nullptr) *error = last_error;
  return last_error.code;
}
