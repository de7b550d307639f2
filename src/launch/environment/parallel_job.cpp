#include "launch/environment/parallel_job.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

/// The names of one launcher's variables. A name is empty if the launcher has no such variable.
struct Launcher {
  std::string_view rank;
  std::string_view ranks;
  std::string_view local;
};

constexpr std::string_view pmix_rank = "PMIX_RANK";
constexpr Launcher slurm{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"};

/// Innermost first. mpirun starts its daemons through the scheduler, so its ranks inherit the
/// scheduler's variables, PMI's and PMIx's among them, with the daemon's number.
constexpr Launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"PMI_ID", "", "MPI_LOCALRANKID"},  // MPICH's, under -pmi-port.
    {pmix_rank, "", ""},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"},
    slurm,
};

constexpr std::string_view variable_prefixes[] = {
    "FI_",   "FLUX_", "HYDRA_", "I_MPI_", "MPI_",  "MPICH_", "MPIR_", "MPIRUN_",    "MV2_",  "MVP_",
    "OMPI_", "OPAL_", "PALS_",  "PMI_",   "PMIX_", "PRTE_",  "UCX_",  "SLINGSHOT_", "SLURM_"};

std::string_view variable(std::string_view name) {
  const char* value = std::getenv(std::string{name}.c_str());
  return value != nullptr ? value : "";
}

/// MPI's ranks are ints.
std::optional<std::uint64_t> number_in(std::string_view name) {
  const auto number = parse_unsigned(variable(name), 10);
  return number <= std::uint64_t{std::numeric_limits<int>::max()} ? number : std::nullopt;
}

std::optional<std::uint64_t> slurm_tasks(std::uint64_t rank) {
  if (const auto tasks = number_in(slurm.ranks)) return tasks;
  // A batch script runs alone as task 0. Its SLURM_NTASKS is for the steps that it may start.
  if (rank == 0 && !variable("SLURM_JOB_ID").empty()) return 1;
  return number_in("SLURM_NTASKS");
}

Rank rank_from(const Launcher& launcher, std::uint64_t number) {
  Rank rank{number, number_in(launcher.ranks), number_in(launcher.local)};
  // srun also sets PMI's and PMIx's rank, but gives the job's size in Slurm's own variables.
  const bool by_srun =
      launcher.rank == slurm.rank ||
      (launcher.rank == pmix_rank && variable("PMIX_NAMESPACE").starts_with("slurm."));
  if (by_srun) rank.ranks = slurm_tasks(number);
  if (!rank.local && number_in(slurm.rank) == number && rank.ranks == slurm_tasks(number))
    rank.local = number_in(slurm.local);
  if (rank.ranks <= number) rank.ranks.reset();
  return rank;
}

}  // namespace

Result<Rank> launcher_rank() {
  for (const Launcher& launcher : launchers) {
    if (variable(launcher.rank).empty()) continue;
    if (const auto number = number_in(launcher.rank)) return rank_from(launcher, *number);
    return Error{
        Errc::invalid_argument,
        fmt::format("{} is '{}', which is no rank", launcher.rank, variable(launcher.rank)),
        "leave that variable to the launcher, or set it to a whole number"};
  }
  return Error{
      Errc::not_found, "no launcher gave this process a rank",
      "put the launcher first, as in `mpirun perftally stat ...`; or use {host} and {pid}"};
}

ResultOrigin own_origin() {
  utsname system{};
  uname(&system);
  ResultOrigin origin{.host = system.nodename, .pid = getpid()};
  if (const auto rank = launcher_rank()) {
    origin.rank = rank->number;
    origin.ranks = rank->ranks;
  }
  return origin;
}

bool is_launcher_variable(std::string_view name) {
  return std::ranges::any_of(variable_prefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace perftally::tool
