#include "perfdata/reading/dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "perfdata/layout.hpp"

namespace perftally::perfdata {
namespace {

/// How many of these PERF_SAMPLE_* `fields` the event has. Each takes one word.
std::size_t words_of(const perf_event_attr& attributes, std::uint64_t fields) {
  std::size_t count = 0;  // Baseline x86-64 has no popcnt, so std::popcount would be a call.
  for (fields &= attributes.sample_type; fields != 0; fields &= fields - 1) ++count;
  return count;
}

bool has(const perf_event_attr& attributes, std::uint64_t field) {
  return (attributes.sample_type & field) != 0;
}

/// Sort samples only if other records have times too, or a sample could precede its mapping.
bool is_timed(const perf_event_attr& attributes) {
  return attributes.sample_id_all && has(attributes, PERF_SAMPLE_TIME);
}

std::uint64_t saturating_sum(std::uint64_t a, std::uint64_t b) {
  return a + std::min(b, UINT64_MAX - a);
}

/// Decodes a record other than a sample. The listener is not called if the record is too short.
void notify(Listener& listener, const Record& record, FieldReader& fields) {
  if (record.type == PERF_RECORD_COMM) {
    const ThreadName name{fields.i32(), fields.i32(), fields.text(),
                          (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
    if (!fields.overrun()) listener.on_name(name);
  } else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
    TaskRecord task{.pid = fields.i32()};
    task.parent_pid = fields.i32();
    task.tid = fields.i32();
    task.parent_tid = fields.i32();
    if (fields.overrun()) return;
    task.time_ns = fields.u64();
    if (record.type == PERF_RECORD_EXIT) return listener.on_exit(task);
    task.already_running = (record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0;
    listener.on_fork(task);
  } else if (record.type == PERF_RECORD_KSYMBOL) {
    Mapping code{.start = fields.u64(), .length = fields.u32(), .kernel = true, .generated = true};
    const bool removed = (fields.skip(2).u16() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
    code.path = fields.text();
    if (!fields.overrun() && !removed) listener.on_mapping(code);
  } else {
    const Mapping mapping = decode_mapping(record.type, record.misc, fields);
    if (!fields.overrun() && !is_guest_mode(record.misc)) listener.on_mapping(mapping);
  }
}

Error too_short(const Record& record) {
  return damaged(record.position,
                 fmt::format("a record of type {} is too short for its fields", record.type));
}

}  // namespace

Mapping decode_mapping(std::uint32_t type, std::uint16_t misc, FieldReader& fields) {
  Mapping mapping{.pid = fields.i32(),
                  .start = fields.skip(4).u64(),
                  .length = fields.u64(),
                  .file_offset = fields.u64(),
                  .kernel = is_kernel_mode(misc),
                  .executable = (misc & PERF_RECORD_MISC_MMAP_DATA) == 0};
  if (type == PERF_RECORD_MMAP2) {
    const std::uint8_t size = fields.u8();
    const std::string_view id = fields.skip(3).take(20);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) mapping.build_id = id.substr(0, size);
    fields.skip(8);
  }
  mapping.path = fields.text();
  return mapping;
}

/// Returns 0 if the record has no such word. Decoding reports the short record later.
std::uint64_t Dispatcher::word_of(const Record& record, std::size_t index) const {
  if (index >= record.body.size() / 8) return 0;
  return FieldReader{{record.body.data() + index * 8, 8}, builder_->order()}.u64();
}

/// Synthesized records have the id 0, and the layout of the first event.
std::optional<std::size_t> Dispatcher::event_with(std::uint64_t id) {
  if (id == last_id_) return last_event_;
  const auto event = id == 0 ? 0 : builder_->recording().event_with(id);
  if (!event) return {};
  last_id_ = id;
  return last_event_ = *event;
}

Result<std::optional<EventAndTime>> Dispatcher::classify_sample(const Record& record) {
  const std::size_t events = builder_->recording().events.size();
  if (events == 0) return damaged(record.position, "a sample comes before any event");
  EventAndTime found;
  const perf_event_attr& first = attributes_of(0);
  if (events > 1) {
    if (!has(first, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) {
      return damaged(record.position, "a sample does not say which of the events it belongs to");
    }
    constexpr std::uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const auto event = event_with(
        word_of(record, has(first, PERF_SAMPLE_IDENTIFIER) ? 0 : words_of(first, before_id)));
    if (!event) {
      if (unknown_samples_++ == 0) first_unknown_ = record.position;
      return std::optional<EventAndTime>{};
    }
    found.event = *event;
  }
  const perf_event_attr& own = attributes_of(found.event);
  if (is_timed(own)) {
    constexpr std::uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    found.time = word_of(record, words_of(own, before_time));
  }
  return std::optional{found};
}

/// Records other than samples have their id and time at the end.
EventAndTime Dispatcher::classify_other(const Record& record) {
  const std::size_t events = builder_->recording().events.size();
  if (events == 0 || !attributes_of(0).sample_id_all) return {};
  const std::size_t last = record.body.size() / 8 - 1;
  constexpr std::uint64_t after_id =
      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
  EventAndTime found;
  const perf_event_attr& first = attributes_of(0);
  if (events > 1 && has(first, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) {
    const std::size_t back = has(first, PERF_SAMPLE_IDENTIFIER) ? 0 : words_of(first, after_id);
    found.event = event_with(word_of(record, last - back)).value_or(0);
  }
  const perf_event_attr& own = attributes_of(found.event);
  if (is_timed(own)) found.time = word_of(record, last - words_of(own, PERF_SAMPLE_ID | after_id));
  return found;
}

/// Since version 6.1, perf ends a recording with each descriptor's total of lost records. Those
/// totals have no time, and repeat what the LOST records have already reported.
Result<void> Dispatcher::count_loss(const Record& record) {
  FieldReader fields{record.body, builder_->order()};
  const std::uint64_t count = fields.skip(record.type == PERF_RECORD_LOST ? 8 : 0).u64();
  if (fields.overrun()) return too_short(record);
  std::uint64_t* total = &lost_in_rings_;
  if (record.type == PERF_RECORD_LOST_SAMPLES) {
    if (record.misc & misc_dropped_by_filter) return {};
    const EventAndTime found = classify_other(record);
    const bool is_recorders = found.time == 0 && !builder_->recording().events.empty() &&
                              (attributes_of(found.event).read_format & format_lost) != 0;
    total = is_recorders ? &lost_per_recorder_ : &lost_in_hardware_;
  }
  *total = saturating_sum(*total, count);
  return {};
}

Result<std::optional<EventAndTime>> Dispatcher::classify(const Record& record) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return classify_sample(record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_KSYMBOL:
      return std::optional{classify_other(record)};
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
      PERFTALLY_TRY(count_loss(record));
      break;
    case PERF_RECORD_THROTTLE:
      ++counts_.throttles;
      break;
    default:
      break;
  }
  return std::optional<EventAndTime>{};
}

Result<void> Dispatcher::deliver_sample(const Record& record, std::size_t event) {
  if (record.body.size() % 8 != 0) return damaged(record.position, "a sample is not made of words");
  const bool big = builder_->order() == ByteOrder::big;
  const void* start = record.body.data();
  const std::size_t size = record.body.size() / 8;
  if (big || reinterpret_cast<std::uintptr_t>(start) % 8 != 0) {
    copy_.resize(size + 1);
    start = std::memcpy(copy_.data(), start, size * 8);
  }
  const perf_event_attr& attributes = attributes_of(event);
  const auto decoded =
      big ? decode_big_endian_sample(attributes, record.misc, {copy_.data(), size}, sample_)
          : decode_sample(attributes, record.misc, {static_cast<const std::uint64_t*>(start), size},
                          sample_);
  if (!decoded) return damaged(record.position, decoded.error().cause);

  auto& chain = sample_.call_chain;
  if (chain.size() >= 2 && chain[chain.size() - 2] == context_user_deferred) {
    chain = chain.first(chain.size() - 2);
    ++deferred_chains_;
  }
  sample_.event = event;
  ++counts_.samples;
  if (sample_.exact_ip()) ++counts_.exact_samples;
  stale_.observe(sample_);
  listener_->on_sample(sample_);
  return {};
}

Result<void> Dispatcher::deliver(const Record& record, std::size_t event) {
  if (listener_->should_stop()) return {};
  if (record.type == PERF_RECORD_SAMPLE) return deliver_sample(record, event);
  FieldReader fields{record.body, builder_->order()};
  notify(*listener_, record, fields);
  if (fields.overrun()) return too_short(record);
  return {};
}

ReadSummary Dispatcher::summary() const {
  ReadSummary summary = counts_;
  summary.lost = saturating_sum(std::max(lost_in_rings_, lost_per_recorder_), lost_in_hardware_);
  summary.warnings = stale_.warnings();
  if (unknown_samples_ != 0) {
    summary.warnings.push_back(
        {Errc::invalid_argument,
         fmt::format("{} may be damaged at offset {}: samples of events that it does not describe "
                     "were left out, {} in all",
                     *first_unknown_.file, first_unknown_.offset, group_digits(unknown_samples_))});
  }
  if (deferred_chains_ != 0) {
    summary.warnings.push_back(
        {Errc::unsupported,
         fmt::format("the deferred user part of call chains is left out, in {} of the samples",
                     group_digits(deferred_chains_)),
         "record with --call-graph fp, without defer"});
  }
  return summary;
}

}  // namespace perftally::perfdata
