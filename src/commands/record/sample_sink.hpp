// Moves records from the ring buffers to the output file or pipe, while `watch` runs the command.
#pragma once

#include "commands/record/backlog.hpp"
#include "launch/watch.hpp"
#include "perfdata/writing/writer.hpp"
#include "profile/sampling/record_counts.hpp"
#include "profile/sampling/session.hpp"

namespace perftally::tool {

class SampleSink final : public RunObserver {
 public:
  SampleSink(sampling::SamplingSession& session, perfdata::Writer& writer, const Watched& watched);

  void count_from_start() override;
  void set_counting(bool on) override { session_.set_sampling(on && !failure_); }
  [[nodiscard]] std::vector<int> descriptors() const override;
  [[nodiscard]] std::uint64_t due() const override { return due_; }
  void keep_up() override;
  void read() override { keep_up(); }
  bool end_interval(std::uint64_t /*zero_ns*/) override { return true; }
  [[nodiscard]] bool gave_up() const override { return failure_.has_value(); }

  /// Writes the header, and the `records` of the threads and mappings that already exist.
  Result<void> begin(const perfdata::FileDescription& description, std::string_view records);
  void finish();

  /// The number of bytes written.
  [[nodiscard]] std::uint64_t size() const;
  /// Whether a slow reader of the output ever kept the ring buffers from being emptied.
  [[nodiscard]] bool was_held_up() const { return held_up_; }

  /// Counts only the records that reached the output.
  [[nodiscard]] const sampling::RecordCounts& counts() const { return counts_; }
  /// The first write error. After one, sampling is off but the command keeps running.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  void drain();
  void write(std::string_view records);
  void wait_for_reader();
  void check(const Result<void>& step);

  sampling::SamplingSession& session_;
  perfdata::Writer& writer_;
  const Watched& watched_;
  sampling::RecordCounts counts_;
  std::string batch_;
  std::optional<PipeBacklog> backlog_;  ///< Only if the output is a pipe or a socket.
  bool held_up_ = false;
  std::optional<Error> failure_;
  std::uint64_t due_ = 0;  ///< 0 until the first drain.
  std::uint64_t first_pause_ends_ = 0;
  std::uint64_t timeout_at_ = never;
};

}  // namespace perftally::tool
