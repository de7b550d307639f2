#include <perftally/measurement_sum.hpp>

#include "base/count.hpp"

namespace perftally {

static_assert(measured_numbers.front() == &Measurement::value);

void MeasurementSum::add(const Measurement& part) {
  static_assert(std::tuple_size_v<decltype(sums_)> == measured_numbers.size());
  flags_ |= part.flags;
  if (part.status == Status::unavailable) {
    if (!first_missing_) first_missing_ = part;
    return;
  }
  ++counted_parts_;
  status_ = weakest(status_, part.status);
  for (std::size_t index = 0; index < sums_.size(); ++index)
    sums_[index] += part.*measured_numbers[index];
}

MeasurementSum::Wide MeasurementSum::of(std::uint64_t Measurement::*number) const {
  return sums_[static_cast<std::size_t>(std::ranges::find(measured_numbers, number) -
                                        measured_numbers.begin())];
}

bool MeasurementSum::overflowed() const { return sums_.front() > UINT64_MAX; }

Measurement MeasurementSum::divided_by(std::size_t divisor) const {
  if (counted_parts_ == 0)
    return {.flags = flags_, .reason = first_missing_ ? first_missing_->reason : "not counted"};
  const auto quotient = [&](std::size_t index) { return (sums_[index] + divisor / 2) / divisor; };
  if (quotient(0) > UINT64_MAX)
    return {.flags = flags_, .reason = "the sum does not fit in 64 bits"};

  Measurement result{.status = status_, .flags = flags_};
  if (first_missing_) result.flags |= Flag::partial;
  for (std::size_t index = 0; index < sums_.size(); ++index) {
    result.*measured_numbers[index] =
        static_cast<std::uint64_t>(std::min<Wide>(quotient(index), UINT64_MAX));
  }
  return result;
}

}  // namespace perftally
