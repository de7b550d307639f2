# shellcheck shell=bash
# Debian's packages for the guest, unpacked into a directory. The host's dpkg is untouched.

sysroot_packages=(
  busybox-static linux-perf
  libfmt-dev libpapi-dev libpfm4-dev libstdc++-12-dev nlohmann-json3-dev
)

# private_apt STATE_DIRECTORY DEBIAN_ARCH ARGUMENT...
private_apt() {
  apt-get -qq -oDir::State="$1" -oDir::State::Lists="$1/lists" -oDir::State::status="$1/status" \
    -oDir::Cache="$1" -oAPT::Architecture="$2" -oAPT::Architectures="$2" \
    -oAcquire::Retries=3 -oAcquire::Languages=none "${@:3}"
}

# An absolute link would lead out of the sysroot, to the host's file.
make_links_relative() {
  local link
  find "$1" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$1$(readlink "$link")")" "$link"
  done
}

# ensure_sysroot CACHE DEBIAN_ARCH: makes CACHE/sysroot, unless it is whole and up to date.
# All else in CACHE derives from the sysroot, and goes with it.
ensure_sysroot() {
  local cache=$1 arch=$2 apt=$1/apt
  local packages=("${sysroot_packages[@]}" "linux-image-cloud-$arch")
  [[ $arch != amd64 ]] || packages+=(libzydis-dev)
  [[ -f $cache/packages && $(<"$cache/packages") == "${packages[*]}" ]] && return

  [[ ! -t 2 ]] || echo "Fetching Debian's $arch packages, once" >&2
  rm -rf "$cache/packages" "$cache"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$cache/sysroot"
  touch "$apt/status"
  # A source may lack this architecture: the download says whether that matters.
  private_apt "$apt" "$arch" update &>"$apt/update.log" || true
  quietly private_apt "$apt" "$arch" install --download-only --no-install-recommends \
    "${packages[@]}" || {
    cat "$apt/update.log" >&2
    fail "cannot download Debian's $arch packages" "check the network and apt's sources, then retry"
  }
  printf '%s\0' "$apt"/archives/*.deb | xargs -0 -I{} dpkg-deb --extract {} "$cache/sysroot"
  make_links_relative "$cache/sysroot"
  rm -rf "$apt"
  echo "${packages[*]}" >"$cache/packages"
}
