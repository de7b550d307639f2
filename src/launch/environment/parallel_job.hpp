// Reads this process's rank in a parallel job from the variables that mpirun, srun and others set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perftally::tool {

struct Rank {
  std::uint64_t number = 0;
  std::optional<std::uint64_t> ranks;  ///< The number of ranks in the job.
  std::optional<std::uint64_t> local;  ///< The rank's number among the ranks on this host.

  [[nodiscard]] bool is_alone() const { return ranks == 1U; }
};

/// Identifies the process that saved a result.
struct ResultOrigin {
  std::optional<std::uint64_t> rank;
  std::optional<std::uint64_t> ranks;
  std::string host;
  std::optional<std::uint64_t> pid;
};

/// This process's rank. The error says why there is none.
Result<Rank> launcher_rank();
ResultOrigin own_origin();

/// Whether an MPI library may need this variable to find the other ranks.
bool is_launcher_variable(std::string_view name);

}  // namespace perftally::tool
