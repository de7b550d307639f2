// Adds up the misses of one replay of a log. The destructor adds them to the thread's counts.
#pragma once

#include "translator/tools/counting/counting.hpp"
#include "translator/tools/functions/functions.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

template <Event Counted>
class MissCounter {
 public:
  explicit MissCounter(Thread& thread) : thread_{thread} {}
  MissCounter(const MissCounter&) = delete;
  MissCounter& operator=(const MissCounter&) = delete;
  ~MissCounter() { count_event(thread_, Counted, sum_); }

  /// Does not branch on `missed`, unless counting by function.
  void add(const void* record, bool missed = true) {
    sum_ += static_cast<int>(missed);
    if (by_function_) [[unlikely]]
      add_at_location(record, missed);
  }

 private:
  [[gnu::noinline]] void add_at_location(const void* record, bool missed) const {
    if (missed)
      count_at(thread_, *pointer<CodeLocation>(address_of(record) + Log::to_tag), 1 << Counted, 1);
  }

  Thread& thread_;
  const bool by_function_ = FunctionsTool::enabled() && models_any(1 << Counted);
  std::int64_t sum_ = 0;
};

}  // namespace perftally::translator
