# shellcheck shell=bash disable=SC2154 # common.sh sets $root.
# Debian's kernels, unpacked, and building modules for them. It needs sysroot.sh.

# dependencies PATTERN PACKAGE...: those of their direct dependencies that match.
dependencies() { private_apt apt-cache depends "${@:2}" | sed -En "s/^ *Depends: ($1.*)/\1/p"; }

# Debian drops old kernels, so they are reached through their meta-packages.
kernel_packages() {
  local headers
  dependencies linux-image- "$1"
  (($# > 1)) || return 0
  headers=$(dependencies linux-headers- "$2")
  echo "$headers"
  dependencies 'linux-(headers|kbuild)-' "$headers"
}

# The headers expect to lie in /usr/src. BTF would need the kernel's own, and pahole.
relocate_headers() {
  local headers=("$1"/usr/src/linux-headers-*-cloud-*)
  # shellcheck disable=SC2016 # The functions are make's.
  sed -i 's| /usr/src/| $(dir $(realpath $(lastword $(MAKEFILE_LIST))))../|' \
    "${headers[0]}/Makefile"
  sed -i /CONFIG_DEBUG_INFO_BTF_MODULES/d "${headers[0]}/include/config/auto.conf"
  ln -sr "${headers[0]}" "$1/headers"
  ln -sr "$1"/usr/src/linux-headers-*-common "$1/common"
}

# ensure_kernel SERIES DEBIAN_ARCH: sets $linux to a directory that has boot/vmlinuz-RELEASE, and
# Debian's modules under modules/. For amd64 it has headers/ and common/ too.
ensure_kernel() {
  local flavour=cloud-$2 packages metas
  [[ $1 == 6.1 ]] || flavour=$1-$flavour
  metas=("linux-image-$flavour")
  [[ $2 != amd64 ]] || metas+=("linux-headers-$flavour")
  linux=$root/build/lab/linux-$1-$2
  mkdir -p "${linux%/*}"
  {
    flock 8
    has_packages "$linux" "${metas[@]}" && return
    open_apt "$linux" "$2"
    mapfile -t packages < <(kernel_packages "${metas[@]}")
    ((${#packages[@]})) || fail "apt does not know ${metas[0]}" \
      "check the network, and that apt's sources include bookworm-security"
    unpack "$linux" download "${packages[@]}"
    ln -sr "$linux"{/usr,}/lib/modules/*/kernel "$linux/modules"
    [[ $2 != amd64 ]] || relocate_headers "$linux"
    echo "${metas[*]}" >"$linux/packages"
  } 8>"$linux.lock"
}

# mirror FROM TO: Kbuild writes beside the sources, so it gets a copy of them. Files keep their
# times, and what was built there stays.
mirror() {
  mkdir -p "$2"
  tar -C "$1" --create --format=posix \
    --exclude={'*.o','*.ko','*.mod','*.mod.c','.*.cmd',Module.symvers,modules.order} . |
    tar -C "$2" --extract --no-same-owner
}

# build_module DIRECTORY DESTINATION: builds its modules for $linux, and copies them.
# They may use the symbols of those built before, which $module_symbols lists.
build_module() {
  local source copy part tree
  source=$(realpath "$1")
  # Each has its own, since a module of the tests compiles the files of kmod/ in another way.
  tree=$linux/builds/$(sha256sum <<<"$source" | cut -c-16)
  copy=$tree/${source#"$root/"}
  {
    flock 8
    for part in kmod data tests/kmod tests/engines/direct/model; do
      [[ ! -d $root/$part ]] || mirror "$root/$part" "$tree/$part"
    done
    mirror "$source" "$copy"
    quietly make -j "$(nproc)" -C "$linux/headers" M="$copy" W=1 KCFLAGS=-Werror \
      KBUILD_EXTRA_SYMBOLS="${module_symbols[*]}" KCPPFLAGS="-I$tree/kmod" modules || return
    sed -E 's/\.k?o$/.ko/' "$copy/modules.order" | xargs -d '\n' cp -t "$2"
    module_symbols+=("$copy/Module.symvers")
  } 8>"$linux.lock"
}
module_symbols=()
