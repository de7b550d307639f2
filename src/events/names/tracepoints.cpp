#include "events/names/tracepoints.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/text.hpp"

namespace perftally::events {
namespace {

Error denied(std::string_view path) {
  return {
      .code = Errc::permission,
      .cause = fmt::format("{} is not readable", path),
      .fix = "run as root, or: sudo mount -o remount,mode=755,gid=$(id -g) /sys/kernel/tracing"};
}

}  // namespace

bool is_glob(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

bool matches_glob(std::string_view pattern, std::string_view text) {
  return fnmatch(lowercase(pattern).c_str(), lowercase(text).c_str(), 0) == 0;
}

Result<Tracepoints> Tracepoints::open(const Machine& machine) {
  for (const char* root : {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"}) {
    if (!machine.files.list(root).empty()) return Tracepoints{machine.files, root};
  }
  if (machine.origin == Origin::dump) {
    return Error{.code = Errc::unsupported, .cause = "a CPUID dump has no tracepoints"};
  }
  const auto probe = os::read_file(machine.files.locate("/sys/kernel/tracing/events/header_page"));
  if (!probe && probe.error().code == Errc::permission) return denied("/sys/kernel/tracing");
  return Error{.code = Errc::not_found,
               .cause = "tracefs is not mounted",
               .fix = "sudo mount -t tracefs tracefs /sys/kernel/tracing"};
}

std::vector<std::string> Tracepoints::names(std::string_view system, std::string_view name) const {
  std::vector<std::string> found;
  for (const std::string& folder : files_->list(root_)) {
    if (!matches_glob(system, folder)) continue;
    for (const std::string& entry : files_->list(fmt::format("{}/{}", root_, folder))) {
      if (matches_glob(name, entry) &&
          files_->exists(fmt::format("{}/{}/{}/id", root_, folder, entry))) {
        found.push_back(fmt::format("{}:{}", folder, entry));
      }
    }
  }
  return found;
}

Result<Event> Tracepoints::event(std::string_view name) const {
  std::string path = fmt::format("{}/{}/id", root_, name);
  std::ranges::replace(path, ':', '/');
  const auto id = files_->read_integer(path);
  if (!id) return denied(path);
  Event event{.canonical = std::string{name}};
  event.encodings.push_back({.pmu = "tracepoint",
                             .kind = PmuKind::tracepoint,
                             .type = PERF_TYPE_TRACEPOINT,
                             .config = static_cast<std::uint64_t>(*id)});
  return event;
}

}  // namespace perftally::events
