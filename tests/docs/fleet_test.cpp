// Runs the commands of the guide that counts a whole machine. They need root, so they run in the
// lab.

#include "docs/guide.hpp"
#include "lab/lab.hpp"

namespace perftally::testing {
namespace {

/// Gives the guest what the guide expects of a machine with systemd: sudo, and a running service.
constexpr const char* guest_set_up = R"sh(
mkdir bin && mv curl bin && PATH=$PWD/bin:$PATH
printf '#!/bin/sh\nexec "$@"\n' >bin/sudo && chmod +x bin/sudo
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
service=/sys/fs/cgroup/system.slice/cron.service
mkdir -p $service
sh -c 'while sleep 0.1; do :; done' >/dev/null 2>&1 &
echo $! >$service/cgroup.procs
set +e
)sh";

TEST(LabGuides, WatchAFleet) {
  const Guide guide{"docs/guides/watch-a-fleet.md"};
  guide.check(lab(R"sh(--arch x86_64 --build "$BUILD" --add "$(command -v curl)")sh",
                  guest_set_up + guide.script())
                  .out);
}

}  // namespace
}  // namespace perftally::testing
