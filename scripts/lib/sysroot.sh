# shellcheck shell=bash
# Debian's packages for the guest, unpacked into a directory. The host's dpkg is untouched.

sysroot_packages=(
  busybox-static linux-perf
  libfmt-dev libpapi-dev libpfm4-dev libstdc++-12-dev nlohmann-json3-dev
  libbpf-dev libdw-dev libevent-dev libiberty-dev libzstd-dev
)

# private_apt apt-get|apt-cache ARGUMENT...: with its state in $apt, for $apt_arch.
private_apt() {
  "$1" -qq -oDir::State="$apt" -oDir::State::Lists="$apt/lists" -oDir::State::status="$apt/status" \
    -oDir::Cache="$apt" -oAPT::Architecture="$apt_arch" -oAPT::Architectures="$apt_arch" \
    -oAcquire::Retries=3 -oAcquire::Languages=none "${@:2}"
}

# open_apt DIRECTORY DEBIAN_ARCH: empties DIRECTORY, and gives private_apt its state there.
open_apt() {
  [[ ! -t 2 ]] || echo "Fetching Debian's $2 packages into ${1#"$root/"}, once" >&2
  apt=$1/apt apt_arch=$2
  rm -rf "$1/packages" "$1"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  touch "$apt/status"
  # A source may lack this architecture: the download says whether that matters.
  private_apt apt-get update &>"$apt/update.log" || true
}

# unpack DIRECTORY APT_GET_ARGUMENT...: of the packages that apt-get then downloads.
unpack() {
  (cd "$apt/archives" && quietly private_apt apt-get "${@:2}") || {
    cat "$apt/update.log" >&2
    fail "cannot download Debian's $apt_arch packages" \
      "check the network and apt's sources, then retry"
  }
  printf '%s\0' "$apt"/archives/*.deb | xargs -0 -I{} dpkg-deb --extract {} "$1"
  make_links_relative "$1"
  rm -rf "$apt"
}

# An absolute link would lead out of the sysroot, to the host's file.
make_links_relative() {
  local link
  find "$1" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$1$(readlink "$link")")" "$link"
  done
}

# has_packages DIRECTORY PACKAGE...: whether it was made from these, and is whole.
has_packages() { [[ -f $1/packages && $(<"$1/packages") == "${*:2}" ]]; }

# ensure_sysroot CACHE DEBIAN_ARCH NATIVE: makes CACHE/sysroot, unless it is whole and up to date.
# All else in CACHE derives from the sysroot, and goes with it. A native guest has the host's
# libraries, so it needs only what must not be installed there.
ensure_sysroot() {
  local packages=("${sysroot_packages[@]}") how=(install --download-only --no-install-recommends)
  [[ $2 != amd64 ]] || packages+=(libzydis-dev)
  ! $3 || packages=(busybox-static dkms) how=(download)
  has_packages "$1" "${packages[@]}" && return

  open_apt "$1" "$2"
  unpack "$1/sysroot" "${how[@]}" "${packages[@]}"
  echo "${packages[*]}" >"$1/packages"
}
