// The C interface to Counters.

#include <list>
#include <map>

#include "capi/convert.hpp"
#include "counting/count_source.hpp"
#include "counting/edge_stack.hpp"
#include "counting/library_call.hpp"

using namespace perftally;
using counting::library_call;

namespace {

/// A cheaper library_call(), for work that reaches no cancellation point.
template <class Work>
[[gnu::always_inline]] inline int look_up(const Work& work) {
  return counting::with_cancellation_deferred([&] {
    const soft::Pause pause;
    const int saved_errno = errno;
    const int code = work();
    errno = saved_errno;
    return code;
  });
}

/// The counts of the last region. It also keeps alive the strings that C callers have been given.
class LastCounts {
 public:
  void set(Counts counts) {
    counts_ = std::move(counts);
    if (has_handed_out_) forget();
  }
  [[nodiscard]] const Counts& get() const { return counts_; }

  int hand_out(const Count& count, perftally_count* out) {
    // `counts_` keeps the labels alive, but a reason lives only as long as its Count.
    return capi::describe(count.reason().empty() ? count : keep(count), out);
  }

  [[gnu::noinline]] const Count& keep(const Count& count) {
    const auto known = std::ranges::find_if(handed_out_, [&](const Count& other) {
      return other.event() == count.event() && other.reason() == count.reason();
    });
    if (known != handed_out_.end()) return *known;
    has_handed_out_ = true;
    return handed_out_.emplace_back(count);
  }

  const std::vector<Metric>& metrics() {
    has_handed_out_ = true;
    if (metrics_.empty()) metrics_ = counts_.metrics();
    return metrics_;
  }

  const Metric& metric(const std::string& name) {
    has_handed_out_ = true;
    const auto known = by_name_.find(name);
    return (known != by_name_.end() ? known : by_name_.emplace(name, counts_.metric(name)).first)
        ->second;
  }

 private:
  [[gnu::noinline]] void forget() {
    handed_out_.clear();
    metrics_.clear();
    by_name_.clear();
    has_handed_out_ = false;
  }

  Counts counts_;
  bool has_handed_out_ = false;
  std::vector<Metric> metrics_;
  std::map<std::string, Metric> by_name_;
  std::list<Count> handed_out_;
};

/// A separate LastCounts for each thread that used the counters without owning them, so that it
/// cannot overwrite the owner's counts. Lock-free, because a forked child is also a non-owner.
class NonOwnerCounts {
 public:
  NonOwnerCounts() = default;
  NonOwnerCounts(const NonOwnerCounts&) = delete;
  NonOwnerCounts& operator=(const NonOwnerCounts&) = delete;
  ~NonOwnerCounts() {
    for (ThreadCounts* one = newest_; one != nullptr;) delete std::exchange(one, one->older);
  }

  /// The calling thread's results, or null.
  [[nodiscard]] LastCounts* find() const {
    ThreadCounts* one = newest_;
    while (one != nullptr && one->thread != counting::thread_serial) one = one->older;
    return one != nullptr ? &one->counts : nullptr;
  }

  LastCounts& find_or_add() {
    if (LastCounts* known = find()) return *known;
    auto* added = new ThreadCounts{counting::assign_thread_serial(), newest_};
    while (!newest_.compare_exchange_weak(added->older, added)) continue;
    return added->counts;
  }

 private:
  struct ThreadCounts {
    std::uint64_t thread;
    ThreadCounts* older;
    LastCounts counts;
  };
  std::atomic<ThreadCounts*> newest_{nullptr};
};

}  // namespace

struct perftally_counters {
  Counters counters;
  LastCounts owner_counts;
  NonOwnerCounts non_owners;
  std::size_t events = 0;
  std::vector<std::string> notes = counters.notes();

  void finish(Counts counts) {
    (counters.usable_here() ? owner_counts : non_owners.find_or_add()).set(std::move(counts));
  }

  LastCounts& last() {
    LastCounts* refused = counters.usable_here() ? nullptr : non_owners.find();
    return refused != nullptr ? *refused : owner_counts;
  }
};

const char* perftally_version() { return version().data(); }

perftally_counters* perftally_open(const char* events, const perftally_options* options,
                                   perftally_error* error) {
  return library_call([&]() -> perftally_counters* {
    const auto converted = capi::to_options(options);
    if (!converted) return capi::report(converted.error(), error), nullptr;
    auto opened = Counters::open(events != nullptr ? events : "", *converted, nullptr);
    if (!opened) return capi::report(opened.error(), error), nullptr;

    auto* handle = new perftally_counters{.counters = std::move(*opened)};
    handle->finish(handle->counters.after_stop_edge());  // Names the events, with no values yet.
    handle->events = handle->owner_counts.get().size();
    return handle;
  });
}

void perftally_close(perftally_counters* counters) {
  library_call([&] { delete counters; });
}

int perftally_reads_in_user_space(const perftally_counters* counters) {
  return counters->counters.reads_in_user_space() ? 1 : 0;
}

const char* perftally_note(const perftally_counters* counters, size_t index) {
  return index < counters->notes.size() ? counters->notes[index].c_str() : nullptr;
}

const perftally_edge* perftally_before_start_edge(perftally_counters* counters) {
  return counters->counters.before_start_edge();
}

void perftally_after_stop_edge(perftally_counters* counters) {
  counting::with_cancellation_deferred(
      [&] { counters->finish(counters->counters.after_stop_edge()); });
}

// The parentheses stop the macros of the same names from expanding.
void(perftally_start)(perftally_counters* counters) { perftally_start(counters); }
void(perftally_stop)(perftally_counters* counters) { perftally_stop(counters); }

void perftally_measure(perftally_counters* counters, void (*body)(void*), void* argument) {
  const int type = counting::defer_cancellation();
  if (type == PTHREAD_CANCEL_DEFERRED) {
    return counting::call_out_of_line(
        [&] { counters->finish(counters->counters.measure(body, argument)); });
  }
  // The body must stay asynchronously cancellable, and such a cancellation cannot unwind measure().
  counting::restore_cancellation(type);
  perftally_call_between_edges(counters->counters.before_start_edge(), body, argument);
  counting::with_cancellation_deferred(
      [&] { counters->finish(counters->counters.after_unoptimised_stop_edge()); });
}

size_t perftally_size(const perftally_counters* counters) { return counters->events; }

int perftally_get(perftally_counters* counters, size_t index, perftally_count* count) {
  return look_up([&]() -> int {
    LastCounts& last = counters->last();
    const int code = last.hand_out(last.get().at(index), count);
    return index < counters->events ? code : PERFTALLY_NOT_FOUND;
  });
}

int perftally_find(perftally_counters* counters, const char* event, perftally_count* count) {
  return look_up([&]() -> int {
    LastCounts& last = counters->last();
    const Count found = last.get()[event != nullptr ? event : ""];
    const int code = last.hand_out(found, count);
    return found.counted_as().empty() ? PERFTALLY_NOT_FOUND : code;
  });
}

int perftally_get_metric(perftally_counters* counters, size_t index, perftally_metric* metric) {
  return library_call([&]() -> int {
    const std::vector<Metric>& all = counters->last().metrics();
    return index < all.size() ? capi::describe(all[index], metric) : PERFTALLY_NOT_FOUND;
  });
}

int perftally_find_metric(perftally_counters* counters, const char* name,
                          perftally_metric* metric) {
  return library_call([&]() -> int {
    const Metric& found = counters->last().metric(name != nullptr ? name : "");
    const int code = capi::describe(found, metric);
    return counting::is_known(found) ? code : PERFTALLY_NOT_FOUND;
  });
}
