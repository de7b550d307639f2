#include "capi/convert.hpp"

#include <array>
#include <limits>
#include <span>

namespace perftally::capi {
namespace {

template <class Enum>
constexpr bool same(Enum ours, std::int64_t theirs) {
  return static_cast<std::int64_t>(ours) == theirs;
}

static_assert(same(Errc::invalid_argument, PERFTALLY_INVALID_ARGUMENT) &&
              same(Errc::io, PERFTALLY_IO));
static_assert(same(Status::exact, PERFTALLY_EXACT) &&
              same(Status::unavailable, PERFTALLY_UNAVAILABLE));
static_assert(same(Flag::proxy, PERFTALLY_PROXY) && same(Flag::partial, PERFTALLY_PARTIAL));
static_assert(same(Scope::process, PERFTALLY_SCOPE_PROCESS));
static_assert(same(Reads::system_call, PERFTALLY_READS_SYSTEM_CALL));

/// Indexed by perftally_engine.
constexpr std::array engines{Engine::automatic, Engine::perf, Engine::soft, Engine::direct};

void copy_text(std::string_view text, std::span<char> to) {
  to[text.copy(to.data(), to.size() - 1)] = '\0';
}

Error bad_options(const char* cause) {
  return {Errc::invalid_argument, cause, "zero the structure, and set `size` to its sizeof"};
}

}  // namespace

Result<Options> to_options(const perftally_options* options) {
  perftally_options known{};
  if (options != nullptr) {
    if (options->size < sizeof options->size || options->size > 4096) {
      return bad_options("the size of the options is not set");
    }
    const std::span given{reinterpret_cast<const unsigned char*>(options), options->size};
    const std::size_t shared = std::min(given.size(), sizeof known);
    if (std::ranges::any_of(given.subspan(shared), [](unsigned char byte) { return byte != 0; })) {
      return bad_options("the options set a field that this release does not have");
    }
    std::memcpy(&known, options, shared);
  }
  const auto within = [](std::int64_t value, int last) { return value >= 0 && value <= last; };
  if (!within(known.scope, PERFTALLY_SCOPE_PROCESS) ||
      !within(known.engine, PERFTALLY_ENGINE_DIRECT) ||
      !within(known.reads, PERFTALLY_READS_SYSTEM_CALL)) {
    return bad_options("the scope, engine or reads of the options is out of range");
  }
  return Options{.scope = static_cast<Scope>(known.scope),
                 .engine = engines[static_cast<std::size_t>(known.engine)],
                 .reads = static_cast<Reads>(known.reads),
                 .event_dir = known.event_dir != nullptr ? known.event_dir : ""};
}

int report(const Error& error, perftally_error* out) {
  const int code = static_cast<int>(error.code);
  if (out != nullptr) {
    out->code = code;
    copy_text(error.cause, out->cause);
    copy_text(error.fix, out->fix);
  }
  return code;
}

int describe(const Count& count, perftally_count* out) {
  return fill(out, {.status = static_cast<std::int32_t>(count.status()),
                    .flags = count.flags().bits(),
                    .value = count.value().value_or(0),
                    .raw = count.raw().value_or(0),
                    .bias = count.bias(),
                    .enabled_ns = count.enabled_ns(),
                    .running_ns = count.running_ns(),
                    .scale = count.scale(),
                    .event = count.event().c_str(),
                    .counted_as = count.counted_as().c_str(),
                    .unit = count.unit().c_str(),
                    .engine = to_string(count.engine()).data(),
                    .reason = count.reason().empty() ? "" : count.reason().c_str()});
}

int describe(const Metric& metric, perftally_metric* out) {
  return fill(out, {.status = static_cast<std::int32_t>(metric.status()),
                    .flags = metric.flags().bits(),
                    .value = metric.value().value_or(std::numeric_limits<double>::quiet_NaN()),
                    .level = metric.level(),
                    .is_bottleneck = metric.is_bottleneck() ? 1 : 0,
                    .name = metric.name().c_str(),
                    .unit = metric.unit().c_str(),
                    .parent = metric.parent().c_str(),
                    .core_type = metric.core_type().c_str(),
                    .reason = metric.reason().c_str()});
}

}  // namespace perftally::capi
