# shellcheck shell=bash
# Sourced by the other scripts. `set_up` makes this machine and this shell ready to run cargo.
# It writes only to stderr, so that cargo's output can be piped.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
case ${XDG_CACHE_HOME:-} in
  /*) cache=$XDG_CACHE_HOME/purlin ;;
  *) cache=~/.cache/purlin ;;
esac

say() { printf '%s\n' "$@" >&2; }
fail() { say "error: $1" "${@:2}"; exit 1; }
has() { command -v "$1" >/dev/null; }
has_terminal() { [[ -t 0 && -t 2 ]]; }

agrees() {
  local answer
  has_terminal && read -r -p "$1 [Y/n] " answer && [[ ${answer:-y} == [Yy]* ]]
}

any_exists() {
  local path
  for path; do [[ -e $path ]] && return; done
  return 1
}

# has_rust WANTED [LAUNCHER...]
has_rust() {
  local found
  found=$("${@:2}" rustc --version 2>/dev/null | cut -d ' ' -f 2) || return
  has cargo && [[ -n $found ]] && printf '%s\n' "$1" "$found" | sort -C -t . -k 1,1n -k 2,2n -k 3,3n
}

need_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' "$root/Cargo.toml")
  # A shell that was open when rustup was installed does not have it on PATH.
  has cargo || PATH=${CARGO_HOME:-~/.cargo}/bin:$PATH
  has_rust "$wanted" && return
  has rustup || fail "Purlin needs Rust $wanted or newer." \
    "Install it from https://rustup.rs, then run this again."
  if ! has_rust "$wanted" rustup run "$wanted"; then
    local install=(rustup toolchain install "$wanted" --profile minimal -c clippy -c rustfmt)
    agrees "Purlin needs Rust $wanted or newer. Install it with rustup?" ||
      fail "Purlin needs Rust $wanted or newer." "Get it with: ${install[*]}"
    "${install[@]}" >&2 || fail "rustup could not install Rust $wanted."
  fi
  export RUSTUP_TOOLCHAIN=$wanted
  has_rust "$wanted" || fail "the rustc on PATH is older than $wanted, and is not rustup's." \
    "Put ${CARGO_HOME:-~/.cargo}/bin first on PATH, then run this again."
}

need_cargo_tool() {
  local subcommand=$1 component=$2
  cargo "$subcommand" --version >/dev/null 2>&1 && return
  { has rustup && rustup component add "$component" >&2; } ||
    fail "cargo $subcommand is missing." "Install $component for this Rust, then run this again."
}

has_compilers() { has cc && { [[ -n ${CXX:-} ]] || has c++; }; }

# The unversioned name comes with clang's own headers, which the bindings need too.
has_libclang() {
  [[ -n ${LIBCLANG_PATH:-} ]] || any_exists \
    /usr/lib/llvm*/lib/libclang.so /usr/lib/llvm/*/lib*/libclang.so /usr{,/local}/lib{,64}/libclang.so \
    /Library/Developer/CommandLineTools/usr/lib/libclang.dylib \
    /Applications/Xcode.app/Contents/Developer/Toolchains/*/usr/lib/libclang.dylib
}

# Debian keeps the server's programs off PATH.
lacks_postgresql() { [[ $1 == tests ]] && ! has initdb && ! any_exists /usr/lib/postgresql/*/bin/initdb; }
lacks_gpg() { [[ $1 == tests ]] && ! { has gpg && has gpg-agent; }; }

# need_system_packages build|tests
need_system_packages() {
  has_compilers && has_libclang && ! lacks_postgresql "$1" && ! lacks_gpg "$1" && return
  local install compilers libclang postgresql=postgresql gpg=gnupg as_root=(env)
  if has apt-get; then
    install=(apt-get install -y --no-install-recommends) compilers=(build-essential) libclang=libclang-dev
  elif has dnf; then
    install=(dnf install -y) compilers=(gcc gcc-c++) libclang=clang-devel postgresql=postgresql-server gpg=gnupg2
  elif has pacman; then
    install=(pacman -S --needed --noconfirm) compilers=(gcc) libclang=clang
  elif has_compilers && has_libclang; then
    fail "the tests need PostgreSQL's server and GnuPG." "Install them, put initdb on PATH, then run this again."
  else
    fail "Purlin needs a C and C++ compiler, and libclang with its headers." \
      "Install them (on macOS: xcode-select --install), then run this again." \
      "If libclang is in an unusual place, name its folder in LIBCLANG_PATH."
  fi
  has_compilers || install+=("${compilers[@]}")
  has_libclang || install+=("$libclang")
  ! lacks_postgresql "$1" || install+=("$postgresql")
  ! lacks_gpg "$1" || install+=("$gpg")

  local by_hand="Run this as root, then try again: ${install[*]}"
  if [[ $(id -u) != 0 ]]; then
    has sudo || fail "system packages are missing, and there is no sudo." "$by_hand"
    as_root=(sudo -n env)
    if has_terminal; then
      agrees "System packages are missing. Run: sudo ${install[*]}?" ||
        fail "system packages are missing." "$by_hand"
      as_root=(sudo env)
    fi
  fi
  say "Installing system packages: ${install[*]}"
  if has apt-get; then
    # One broken source fails the update, though the install may not need it.
    "${as_root[@]}" apt-get update >&2 </dev/null || true
  fi
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive "${install[@]}" >&2 </dev/null ||
    fail "the system packages could not be installed." "$by_hand"
}

# install_from_conda FOLDER PACKAGE...
# Installs aside and then renames, so that a folder with the final name is complete.
install_from_conda() (
  folder=$1
  say "Fetching from conda-forge into $cache/$folder: ${*:2}"
  mkdir -p "$cache" && staging=$(mktemp -d "$cache/installing.XXXXXX") || exit
  trap 'rm -rf "$staging"' EXIT
  micromamba create --yes --quiet --prefix "$staging/$folder" \
    --override-channels --channel conda-forge "${@:2}" >&2 </dev/null || exit
  # This fails, harmlessly, if another script has finished first.
  mv "$staging/$folder" "$cache/" 2>/dev/null
)

has_rocksdb() { any_exists "$1"/lib/librocksdb.{so,dylib}; }

# The encoded form of a flags variable survives spaces, and hides the plain form.
add_rpath() {
  local plain=$1 encoded=CARGO_ENCODED_$1 separator=$'\x1f' words
  local flags=${!encoded:-}
  if [[ -z $flags ]]; then
    read -r -a words <<<"${!plain:-}"
    flags=$(IFS=$separator && printf '%s' "${words[*]:-}")
  fi
  local rpath=link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR
  [[ $flags$separator == *"$rpath$separator"* ]] || flags+=${flags:+$separator}-C$separator$rpath
  export "$encoded=$flags"
}

choose_rocksdb() {
  if [[ -z ${ROCKSDB_LIB_DIR:-} ]]; then
    unset ROCKSDB_LIB_DIR
    local version prefix advice
    version=$(sed -n '/^name = "librocksdb-sys"/{n;s/^version = ".*+\(.*\)".*/\1/p;}' "$root/Cargo.lock")
    [[ -n $version ]] || fail "Cargo.lock gives no RocksDB version for librocksdb-sys."
    prefix=$cache/rocksdb-$version
    if [[ $prefix == *[,:]* ]]; then
      advice="To use a prebuilt one, set XDG_CACHE_HOME to a path with no comma or colon."
    elif has_rocksdb "$prefix"; then
      advice=
    elif [[ -e $prefix ]]; then
      advice="To use a prebuilt one, remove $prefix, which holds no library."
    elif has micromamba; then
      install_from_conda "rocksdb-$version" "rocksdb==$version" || true
      has_rocksdb "$prefix" || advice="micromamba could not fetch a prebuilt one."
    else
      advice="With micromamba on PATH (https://mamba.readthedocs.io), this script fetches a prebuilt one instead."
    fi
    if [[ -n ${advice:-} ]]; then
      say "RocksDB $version is built from source. The first time, that can take half an hour on two cores." "$advice"
      return
    fi
    export ROCKSDB_LIB_DIR=$prefix/lib
  fi
  add_rpath RUSTFLAGS
  add_rpath RUSTDOCFLAGS
}

# What the tests compare Purlin with, and the real providers that they run.
peers=(
  opentofu==1.11.5 terraform==1.15.5
  terraform-provider-{local==2.9.0,null==3.3.0,postgresql==1.26.0,random==3.9.0,tls==4.3.0}
)

need_peers() {
  [[ -z ${PURLIN_TEST_PEERS:-} ]] || return 0
  local folder advice="Or set PURLIN_TEST_PEERS to a folder that has them, as docs/testing.md describes."
  folder=peers-$(cksum <<<"${peers[*]}" | cut -d ' ' -f 1)
  if [[ ! -d $cache/$folder ]]; then
    has micromamba || fail "the tests need OpenTofu, Terraform and five of their providers." \
      "Put micromamba on PATH (https://mamba.readthedocs.io), and this script fetches them." "$advice"
    install_from_conda "$folder" "${peers[@]}" || [[ -d $cache/$folder ]] ||
      fail "micromamba could not fetch what the tests need." "Run this again." "$advice"
  fi
  export PURLIN_TEST_PEERS=$cache/$folder
}

# set_up [tests]
set_up() {
  need_rust
  need_system_packages "${1:-build}"
  choose_rocksdb
  [[ ${1:-} != tests ]] || need_peers
}
