// Sampler: takes samples of a few lines of the calling program. Link with libperftally-sampler.
#pragma once

#include <perftally/export.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <perftally/counters.hpp>
#include <perftally/result.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

// NOLINTBEGIN(readability-redundant-member-init): so that -Wextra lets users leave them out.
/// The strings take the same values as the flags of `perftally record`. Empty turns a feature off.
struct SamplerOptions {
  Scope scope = Scope::thread;
  std::uint64_t period = 0;           ///< Events between two samples; nanoseconds for a clock.
  std::uint64_t frequency = 0;        ///< Samples per second. If both are 0, it is 4,000.
  std::string call_graph{};           ///< "fp", "dwarf", "dwarf,BYTES" or "lbr".
  std::string user_registers{};       ///< Such as "ip,ax", or "all".
  std::string interrupt_registers{};  ///< The same, in the mode that the CPU was in.
  std::string branches{};             ///< A filter, such as "any" or "any_call,u".
  bool memory = false;                ///< The data address, its latency and its source.
  bool precise = true;                ///< Use PEBS or IBS even for an event that has no `p`.
  std::size_t ring_pages = 0;         ///< The size of each ring buffer. 0 is automatic.
  std::size_t memory_limit = std::size_t{256} << 20;  ///< Samples past so many bytes are lost.
  std::string event_dir{};                            ///< Intel's or Linux's JSON event tables.
};
// NOLINTEND(readability-redundant-member-init)

/// One sample. It is valid only during the call of the visitor, and so are the views that it
/// returns.
class PERFTALLY_API Sample {
 public:
  struct Branch {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    bool mispredicted = false;
  };

  /// What a member of a `{...}:S` group has counted since the region began.
  struct Total {
    std::string_view event;
    std::uint64_t value = 0;
  };

  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  [[nodiscard]] std::string_view event() const;
  [[nodiscard]] std::uint64_t ip() const;
  /// Whether the hardware guarantees that ip() is the instruction that caused the event.
  [[nodiscard]] bool exact() const;
  [[nodiscard]] bool in_kernel() const;
  [[nodiscard]] int thread() const;
  /// On the kernel's scheduler clock.
  [[nodiscard]] std::uint64_t time_ns() const;
  /// How many events it stands for.
  [[nodiscard]] std::uint64_t period() const;

  /// A user-mode register as it was at this sample, not at the end of its PEBS batch.
  [[nodiscard]] std::optional<std::uint64_t> user_register(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> interrupt_register(std::string_view name) const;

  /// Each is empty unless it was asked for and the event supplied it.
  [[nodiscard]] std::optional<std::uint64_t> address() const;
  [[nodiscard]] std::optional<std::uint64_t> latency() const;
  /// A perf_mem_data_src of <linux/perf_event.h>.
  [[nodiscard]] std::optional<std::uint64_t> data_source() const;
  /// The last branches, with the most recent first.
  [[nodiscard]] std::vector<Branch> branches() const;
  [[nodiscard]] std::vector<Total> totals() const;

  /// These three read the modules' files at first use. An address with no symbol is "[unknown]".
  [[nodiscard]] std::string_view function() const;
  /// ip(), and then the return addresses.
  [[nodiscard]] std::vector<std::uint64_t> call_chain() const;
  /// The function of each address of call_chain().
  [[nodiscard]] std::vector<std::string_view> call_chain_functions() const;

 private:
  friend class Samples;
  struct View;
  explicit Sample(const View& view) : view_(&view) {}

  const View* view_;
};

/// The samples of one region. Copies share them, and they outlive their Sampler.
class PERFTALLY_API Samples {
 public:
  [[nodiscard]] std::uint64_t size() const;
  /// The samples that the kernel dropped, plus those past the memory limit.
  [[nodiscard]] std::uint64_t lost() const;
  /// How often the kernel paused an event that interrupted too often.
  [[nodiscard]] std::uint64_t throttles() const;

  /// Calls `visitor` for each sample, in time order.
  Result<void> visit(const std::function<void(const Sample&)>& visitor) const;
  /// Writes a perf.data file. An existing file is kept as PATH.old.
  Result<void> save(const std::string& path) const;

  struct Contents;
  explicit Samples(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

 private:
  std::shared_ptr<const Contents> contents_;
};

/// A set of open sampling events, with a background thread that empties their ring buffers. It
/// samples one region at a time. In a forked child its calls fail, and do not affect the parent.
class PERFTALLY_API Sampler {
 public:
  /// `events` is a list in perf's syntax. The default is cycles, or cpu-clock if there is no PMU.
  static Result<Sampler> open(std::string_view events = {}, const SamplerOptions& options = {});

  Sampler(Sampler&& other) noexcept;
  Sampler& operator=(Sampler&& other) noexcept;
  ~Sampler();

  /// A second start() begins again.
  Result<void> start();
  Result<Samples> stop();

  /// Samples one call of `body`. Its result is computed, and then dropped.
  template <class Body>
  Result<Samples> measure(Body&& body) {
    if (const Result<void> started = start(); !started) return started.error();
    auto call = [&body] { return body(); };
    detail::call_body<decltype(call)>(&call);
    return stop();
  }

  /// Remarks to show the user once, such as that the samples are not precise.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  class State;
  explicit Sampler(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace perftally
