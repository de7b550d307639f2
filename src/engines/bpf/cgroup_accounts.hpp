// The tree of cgroups, and an account for each selected one. The kernel books only to the cgroup
// that a task is in, so that a switch costs the same at any depth; parents get their share here.
#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "engines/bpf/account.hpp"
#include "engines/bpf/kernel/interface.h"
#include "os/cgroups.hpp"
#include "os/descriptor.hpp"

namespace perftally::bpf {

struct Statement {
  std::string cgroup;
  Account account;
  bool last = false;
};

class CgroupAccounts {
 public:
  /// Notices must be on their way already, or a cgroup that is made meanwhile would be missed.
  explicit CgroupAccounts(os::CgroupSelection selection);

  void take_notice(const tally_notice& notice, std::string_view name);
  /// Looks at the hierarchy again, and distrusts the next bookings of cgroups that it never saw.
  void notices_were_lost();

  /// A cgroup's last bookings may come after the notice of its end. So a notice takes effect at the
  /// end_round() of the first round that begins after it.
  void begin_round();
  void book(std::uint64_t cgroup, int cpu, std::span<const Usage> usages);
  void end_round();
  /// How many notices wait for a round.
  [[nodiscard]] std::size_t endings() const { return endings_.size(); }

  /// Empties the accounts, and closes those whose cgroups are gone. In the selection's order.
  std::vector<Statement> settle();
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct Node {
    std::uint64_t parent = 0;
    std::string name;
    bool selected = false;
    bool removed = false;
  };
  struct Row {
    Account account;
    std::size_t living = 0;  ///< A name may be given to a new cgroup before the old one is settled.
  };

  void add(std::uint64_t id, std::uint64_t parent, std::string_view step);
  void scan();
  void scan_below(std::uint64_t id, os::Descriptor directory, std::set<std::uint64_t>& seen);
  /// To `id` and the cgroups above it, short of `below`.
  void credit(std::uint64_t id, int cpu, std::span<const Usage> usages, std::uint64_t below = 0);
  void put_in_order();

  os::CgroupSelection selection_;
  std::unordered_map<std::uint64_t, Node> nodes_;
  std::map<std::string, Row> rows_;
  std::vector<std::string> order_;  ///< The names of `rows_`. Empty when those have changed.
  std::vector<tally_notice> endings_;
  std::vector<tally_notice> due_;
  std::set<std::uint64_t> unreadable_;  ///< We may not know all that is nested in these.
  int doubtful_rounds_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace perftally::bpf
