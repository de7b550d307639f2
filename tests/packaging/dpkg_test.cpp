// The Debian package under the real dpkg, in a guest, where the host's packages come to no harm.

#include <gmock/gmock.h>

#include "support/shell.hpp"

namespace perftally::testing {
namespace {

TEST(Dpkg, InstallsAToolThatCountsAndRemovesItWhole) {
  const TempDir directory;
  // The guest has the host's libraries, so dependencies are checked against the host's list.
  directory.write("script", R"sh(
      rm /usr/bin/perftally /lib/*/libperftally*
      mkdir -p /var/lib/dpkg /var/log /usr/sbin
      mv status /var/lib/dpkg
      mv dpkg dpkg-deb dpkg-query dpkg-split tar ldconfig /usr/bin
      export PATH=$PATH:/usr/sbin:/sbin
      # Not busybox's, and without a warning for each of the host's packages.
      dpkg() { /usr/bin/dpkg "$@" 2>log || { grep -v 'files list file' log >&2; false; }; }
      files() { find /usr /lib /bin ! -type d | sort; }
      files >before

      dpkg --install perftally_*.deb >&2
      dpkg --status perftally | grep ^Status
      ldconfig -p | grep -o 'libperftally.so.0 '
      su nobody -c 'perftally stat --engine soft -e instructions -x, ./million' 2>&1 | cut -d, -f1-3

      dpkg --purge perftally >&2
      files | diff before -
)sh");
  const Ran ran = shell(directory, R"sh(set -e
      cpack --config "$BUILD/CPackConfig.cmake" -B "$PWD" >&2
      added=()
      for file in perftally_*.deb /var/lib/dpkg/status /usr/bin/dpkg{,-deb,-query,-split} /bin/tar \
        /sbin/ldconfig script; do added+=(--add "$file"); done
      "$SOURCE/scripts/lab" --arch x86_64 --build "$BUILD" "${added[@]}" \
        --cc "$SOURCE/tests/commands/run/programs/million.S" -- sh -e script)sh");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.out, "Status: install ok installed\nlibperftally.so.0 \n1000001,,instructions\n");
}

}  // namespace
}  // namespace perftally::testing
