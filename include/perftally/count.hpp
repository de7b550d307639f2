// One event's count, together with how it was obtained.
#pragma once

#include <perftally/export.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace perftally {

/// A way to obtain counts.
enum class Engine {
  automatic,  ///< The best one for the events and the machine.
  perf,       ///< The kernel's perf_event interface.
  rusage,     ///< Not selectable: `stat` falls back on it where perf_event is denied.
  soft,       ///< Binary translation on x86-64: exact counts with no PMU.
  direct,     ///< Programs Intel's or AMD's counters itself, and reads them with bare rdpmc.
  bpf,        ///< For the tool only: counters of whole CPUs, attributed at context switches.
};

/// How a count was obtained, from the most reliable to the least.
enum class Status {
  exact,        ///< Counted instruction by instruction in software.
  counted,      ///< A hardware or kernel counter that ran the whole time.
  scaled,       ///< It was multiplexed with other events, so the value is an estimate.
  modelled,     ///< From a cache or predictor model.
  unavailable,  ///< There is no value; the reason says why.
};

/// A qualification of a count. Any number of them can apply.
enum class Flag : std::uint32_t {
  proxy = 1,      ///< This CPU lacks the event, so a similar one was counted.
  perturbed = 2,  ///< Includes work of perftally's own.
  /// Preemption, another user of the counter or an unusual read may have added to it.
  disturbed = 4,
  partial = 8,  ///< Some of the work was not counted.
};

class Flags {
 public:
  constexpr Flags() = default;
  constexpr Flags(Flag flag) : bits_(static_cast<std::uint32_t>(flag)) {}
  constexpr explicit Flags(std::uint32_t bits) : bits_(bits) {}

  [[nodiscard]] constexpr bool has(Flag flag) const { return (bits_ & Flags{flag}.bits_) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  [[nodiscard]] constexpr std::uint32_t bits() const { return bits_; }
  constexpr Flags& operator|=(Flags other) { return bits_ |= other.bits_, *this; }
  friend constexpr bool operator==(Flags, Flags) = default;

 private:
  std::uint32_t bits_ = 0;
};

PERFTALLY_API std::string_view to_string(Engine engine);
PERFTALLY_API std::string_view to_string(Status status);
PERFTALLY_API std::string_view to_string(Flag flag);

/// Describes one open event. All counts of that event share it.
struct EventLabel {
  std::string event;       ///< The name as it was asked for.
  std::string counted_as;  ///< What ran, such as "instructions:u" for "instructions".
  std::string unit;
  double scale = 1;
  Engine engine = Engine::perf;
  bool kernel_mode_denied = false;  ///< Only user mode is counted, though more was asked for.
};

/// The numbers of a Count. Its accessors below say what they mean.
struct Measurement {
  Status status = Status::unavailable;
  Flags flags;
  std::uint64_t value = 0;
  std::uint64_t raw = 0;
  std::uint64_t bias = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
  std::string reason;
};

class PERFTALLY_API Count {
 public:
  Count(std::shared_ptr<const EventLabel> label, Measurement measurement)
      : label_(std::move(label)), measurement_(std::move(measurement)) {}

  /// The count without the bias, scaled if it was multiplexed. Empty if it is `unavailable`.
  [[nodiscard]] std::optional<std::uint64_t> value() const { return known(measurement_.value); }
  /// The count before bias removal and multiplex scaling.
  [[nodiscard]] std::optional<std::uint64_t> raw() const { return known(measurement_.raw); }
  /// What the edges of the region themselves added to raw().
  [[nodiscard]] std::uint64_t bias() const { return measurement_.bias; }
  /// value() x scale() / `elements`, in unit().
  [[nodiscard]] std::optional<double> per(double elements) const;

  [[nodiscard]] Status status() const { return measurement_.status; }
  [[nodiscard]] Flags flags() const { return measurement_.flags; }
  /// Why the count is unavailable, and how to fix that.
  [[nodiscard]] const std::string& reason() const { return measurement_.reason; }
  [[nodiscard]] std::uint64_t enabled_ns() const { return measurement_.enabled_ns; }
  [[nodiscard]] std::uint64_t running_ns() const { return measurement_.running_ns; }

  [[nodiscard]] const std::string& event() const { return label_->event; }
  [[nodiscard]] const std::string& counted_as() const { return label_->counted_as; }
  [[nodiscard]] const std::string& unit() const { return label_->unit; }
  [[nodiscard]] double scale() const { return label_->scale; }
  [[nodiscard]] Engine engine() const { return label_->engine; }

  [[nodiscard]] const std::shared_ptr<const EventLabel>& label() const { return label_; }
  [[nodiscard]] const Measurement& measurement() const { return measurement_; }

 private:
  [[nodiscard]] std::optional<std::uint64_t> known(std::uint64_t number) const {
    if (status() == Status::unavailable) return std::nullopt;
    return number;
  }

  std::shared_ptr<const EventLabel> label_;
  Measurement measurement_;
};

}  // namespace perftally
